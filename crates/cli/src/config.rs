//! `--config`, and `loopcast devices --config`.

use anyhow::{Error, Result};
use loopcast_eqc::{Config, Worker};
use loopcast_runtime::{Pipes, device_of};
use serde_json::json;

use crate::{args, note, print};

pub fn read(config: &args::Config) -> Result<Option<Pipes>> {
    let Some(path) = &config.path else { return Ok(None) };
    let pipes = Pipes::read(path, config.layout.as_deref()).map_err(Error::msg)?;
    pipes.config.notes.iter().for_each(|text| note(format!("{}: {text}", path.display())));
    Ok(Some(pipes))
}

/// It loads no driver, since the devices may be another machine's.
pub fn list(pipes: &Pipes, as_json: bool) -> Result<()> {
    print(if as_json { format!("{}\n", to_json(&pipes.config)) } else { to_text(&pipes.config) })
}

fn to_json(Config { nodes, workers, damping, layouts, layout, .. }: &Config) -> serde_json::Value {
    let range = |Worker { node, pipe, range, line, draws, computes_first }: &Worker| {
        let own = &nodes[*node].pipes[*pipe];
        json!({
            "start": range.start, "end": range.end, "rank": node, "node": nodes[*node].name, "host": nodes[*node].host,
            "pipe": pipe, "name": own.name, "device": device_of(own).map(|(id, _)| id), "line": line,
            "draws": draws, "computes_first": computes_first, "gl_interop": own.gl_interop,
        })
    };
    let ranges: Vec<_> = workers.iter().map(range).collect();
    json!({"ranks": nodes.len(), "layout": layout, "layouts": layouts, "damping": damping, "ranges": ranges})
}

fn to_text(Config { nodes, workers, damping, layouts, layout, .. }: &Config) -> String {
    let named = |name: Option<&String>| name.map_or(String::new(), |name| format!(" {name:?}"));
    let row = |Worker { node, pipe, range, draws, .. }: &Worker| {
        let (rank, own) = (&nodes[*node], &nodes[*node].pipes[*pipe]);
        let device = device_of(own).map(|(id, is_wish)| format!(", {id}{}", if is_wish { " if present" } else { "" }));
        format!(
            "{:.4} to {:.4}  rank {node}{}, pipe {pipe}{}{}{}\n",
            range.start,
            range.end,
            named(rank.name.as_ref().or(rank.host.as_ref())),
            named(own.name.as_ref()),
            device.unwrap_or_default(),
            if *draws { ", draws" } else { "" }
        )
    };
    let balance =
        damping.map_or("the ranges are fixed".into(), |it| format!("the ranges follow speed, with damping {it}"));
    let choice = layout.as_ref().filter(|_| layouts.len() > 1).map(|it| format!("layout {it:?}, of {layouts:?}\n"));
    let ranks = format!("{} rank{}; {balance}\n", nodes.len(), if nodes.len() == 1 { "" } else { "s" });
    choice.into_iter().chain([ranks]).chain(workers.iter().map(row)).collect()
}
