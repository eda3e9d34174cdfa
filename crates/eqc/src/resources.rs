//! What a config declares for its compounds to refer to: nodes, pipes, channels, layouts and canvases.

use crate::names::Table;
use crate::tokens::{Kind, Place, Token};
use crate::tree::Field;
use crate::{Error, Node, Pipe, SyncMode};

/// A pipe, and the name by which a compound reached it.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub node: usize,
    pub pipe: usize,
    pub name: &'a str,
    pub is_channel: bool,
}

/// The channel of each segment, if it has one.
type Segments<'a> = Table<'a, Option<Target<'a>>>;

pub struct Resources<'a> {
    pub nodes: Vec<Node>,
    pub pipes: Table<'a, Target<'a>>,
    pub channels: Table<'a, Target<'a>>,
    layouts: Table<'a, Table<'a, ()>>,
    canvases: Table<'a, Segments<'a>>,
    /// A view or segment may be named without its layout or canvas. These two span them all.
    layout_of_view: Table<'a, usize>,
    segments: Segments<'a>,
    first_listed_layout: Option<usize>,
}

impl<'a> Resources<'a> {
    pub fn read(file: &Field<'a>, config: &Field<'a>) -> Result<Self, Error> {
        let mut resources = Resources {
            nodes: Vec::new(),
            pipes: Table::new("pipe"),
            channels: Table::new("channel"),
            layouts: Table::new("layout"),
            canvases: Table::new("canvas"),
            layout_of_view: Table::new("view"),
            segments: Table::new("segment"),
            first_listed_layout: None,
        };
        let global = |word| file.all("global").rev().find_map(|block| block.text(word));
        let host = global("EQ_CONNECTION_SATTR_HOSTNAME");
        let interop = global("EQ_PIPE_IATTR_HINT_CUDA_GL_INTEROP").is_some_and(is_on);

        match config.all("appNode").collect::<Vec<_>>()[..] {
            [] => resources.nodes.push(Node { name: None, host: None, pipes: Vec::new() }),
            [node] => resources.add_node(node, host, interop),
            [first, second, ..] => {
                let line = first.place.line;
                return Err(second.place.error(format!("line {line} has the `appNode` already; write `node` here")));
            }
        }
        config.all("node").for_each(|node| resources.add_node(node, host, interop));
        config.all("layout").for_each(|layout| resources.add_layout(layout));
        config.all("canvas").try_for_each(|canvas| resources.add_canvas(canvas))?;
        Ok(resources)
    }

    fn add_node(&mut self, block: &Field<'a>, default_host: Option<&str>, default_interop: bool) {
        let mut pipes = Vec::new();
        for pipe in block.all("pipe") {
            let target = |named: &Field<'a>, is_channel| Target {
                node: self.nodes.len(),
                pipe: pipes.len(),
                name: named.text("name").unwrap_or_default(),
                is_channel,
            };
            self.pipes.add(pipe, target(pipe, false));
            for channel in pipe.all("window").flat_map(|window| window.all("channel")) {
                self.channels.add(channel, target(channel, true));
            }
            pipes.push(read_pipe(pipe, default_interop));
        }
        let connected = || block.all("connection").find_map(|connection| connection.text("hostname").or(default_host));
        let host = block.text("host").or_else(connected).map(String::from);
        self.nodes.push(Node { name: block.text("name").map(String::from), host, pipes });
    }

    fn add_layout(&mut self, block: &Field<'a>) {
        let mut views = Table::new("view");
        for view in block.all("view") {
            views.add(view, ());
            self.layout_of_view.add(view, self.layouts.entries.len());
        }
        self.layouts.add(block, views);
    }

    fn add_canvas(&mut self, block: &Field<'a>) -> Result<(), Error> {
        for layout in block.all("layout").flat_map(|field| &field.values).filter(|layout| !layout.is("OFF")) {
            let index = self.layouts.position(layout)?;
            self.first_listed_layout.get_or_insert(index);
        }
        let mut segments = Table::new("segment");
        for segment in block.all("segment") {
            let channel = segment.value("channel").map(|name| self.channels.get(name).copied()).transpose()?;
            segments.add(segment, channel);
            self.segments.add(segment, channel);
        }
        self.canvases.add(block, segments);
        Ok(())
    }

    pub fn layout_names(&self) -> Vec<String> {
        let layouts = self.layouts.entries.iter().enumerate();
        layouts.map(|(index, layout)| layout.name.map_or_else(|| index.to_string(), String::from)).collect()
    }

    pub fn choose_layout(&self, wanted: Option<&str>, place: Place) -> Result<Option<usize>, Error> {
        let Some(wanted) = wanted else {
            return Ok(self.first_listed_layout.or((!self.layouts.entries.is_empty()).then_some(0)));
        };
        match wanted.parse() {
            Ok(index) if !self.layouts.has(wanted) => self.layouts.at(index, place).map(|_| Some(index)),
            _ => self.layouts.named(wanted, place).map(Some),
        }
    }

    /// The channel and the layout that `channel ( ... )` stands for.
    pub fn destination(&self, field: &Field) -> Result<(Target<'a>, usize), Error> {
        let first = Token { kind: Kind::Number(0.0), text: "0", place: field.place };
        let part = |word| field.value(word).unwrap_or(&first);
        let is_named_alone = |word, owner| part(word).kind == Kind::Text && field.value(owner).is_none();

        let segments =
            if is_named_alone("segment", "canvas") { &self.segments } else { self.canvases.get(part("canvas"))? };
        let channel =
            segments.get(part("segment"))?.ok_or_else(|| field.place.error("this segment has no `channel`"))?;
        if is_named_alone("view", "layout") {
            return Ok((channel, *self.layout_of_view.get(part("view"))?));
        }
        let layout = self.layouts.position(part("layout"))?;
        if let Some(view) = field.value("view") {
            self.layouts.entries[layout].value.get(view)?;
        }
        Ok((channel, layout))
    }
}

fn read_pipe(block: &Field, default_interop: bool) -> Pipe {
    let mut pipe = Pipe {
        name: block.text("name").map(String::from),
        device: block.value("device").and_then(Token::count),
        cuda_device: None,
        sync_mode: None,
        gl_interop: default_interop,
        has_window: block.last("window").is_some(),
    };
    for attribute in block.all("attributes").flat_map(|attributes| &attributes.fields) {
        let Some(value) = attribute.values.first() else { continue };
        match (attribute.word, value.text.to_ascii_lowercase().as_str()) {
            ("cuda_device", _) => pipe.cuda_device = value.count(),
            ("cuda_sync_mode", "yield") => pipe.sync_mode = Some(SyncMode::Yield),
            ("cuda_sync_mode", "block") => pipe.sync_mode = Some(SyncMode::Block),
            ("cuda_sync_mode", "spin") => pipe.sync_mode = Some(SyncMode::Spin),
            ("cuda_gl_interop" | "hint_cuda_GL_interop", switch) => pipe.gl_interop = is_on(switch),
            _ => {}
        }
    }
    pipe
}

fn is_on(switch: &str) -> bool {
    switch.eq_ignore_ascii_case("on")
}
