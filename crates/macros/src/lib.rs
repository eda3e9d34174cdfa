//! `#[loopcast::kernel]`, which the crate `loopcast` documents.

mod expansion;
mod image;
mod rustc;

use loopcast_ir::MathMode;
use proc_macro::{Delimiter, Group, Ident, Literal, Punct, Spacing, Span, TokenStream, TokenTree};
use rustc::Invocation;

/// What a macro may put into a kernel without any risk that two names which look alike are different.
const TYPES: &str = "bool i8 i16 i32 i64 isize u8 u16 u32 u64 usize f32 f64";

/// A compile error from one token to another.
struct Failure(String, Span, Span);

#[proc_macro_attribute]
#[expect(missing_docs, reason = "they would be shown after those of the re-export")]
pub fn kernel(options: TokenStream, item: TokenStream) -> TokenStream {
    expand(options, &item).unwrap_or_else(|Failure(message, start, end)| {
        let mut arguments = Group::new(Delimiter::Brace, TokenTree::from(Literal::string(&message)).into());
        arguments.set_span(end);
        let mut error: [TokenTree; 2] =
            [Ident::new("compile_error", start).into(), Punct::new('!', Spacing::Alone).into()];
        error[1].set_span(start);
        // The function stays, so that its callers have no errors of their own.
        item.clone().into_iter().chain(error).chain([arguments.into()]).collect()
    })
}

fn flattened(tokens: TokenStream) -> Vec<TokenTree> {
    let each = |tree: TokenTree| match &tree {
        TokenTree::Group(group) if group.delimiter() == Delimiter::None => flattened(group.stream()),
        TokenTree::Group(group) => [vec![tree.clone()], flattened(group.stream())].concat(),
        _ => vec![tree],
    };
    tokens.into_iter().flat_map(each).collect()
}

fn math_of(options: TokenStream) -> Result<MathMode, Failure> {
    let tokens = flattened(options);
    match &Vec::from_iter(tokens.iter().map(ToString::to_string)).concat()[..] {
        "" | "math=\"exact\"" => Ok(MathMode::Exact),
        "math=\"fast\"" => Ok(MathMode::Fast),
        _ => Err(Failure(
            "the only option is `math = \"exact\"` or `math = \"fast\"`".into(),
            tokens[0].span(),
            tokens[tokens.len() - 1].span(),
        )),
    }
}

/// The front end sees text, in which hygiene and invisible brackets are lost.
fn ensure_written_in_place(tokens: TokenStream, (start, end): (Span, Span)) -> Result<(), Failure> {
    let place = |span: Span| (span.line(), span.column());
    tokens.into_iter().try_for_each(|tree| {
        let is_own = tree.span().file() == start.file() && (place(start)..=place(end.end())).contains(&place(tree.span()));
        match &tree {
            TokenTree::Group(group) if group.delimiter() != Delimiter::None && is_own => ensure_written_in_place(group.stream(), (start, end)),
            TokenTree::Group(_) | TokenTree::Ident(_) => {
                let inner = flattened(tree.clone().into());
                let is_simple = matches!(&inner[..], [one] if matches!(one, TokenTree::Literal(_)) || TYPES.split(' ').any(|it| it == one.to_string()));
                let is_plain = is_simple || (is_own && matches!(tree, TokenTree::Ident(_)));
                let message = "a macro can give a kernel only its name, types of number and literals";
                if is_plain { Ok(()) } else { Err(Failure(message.into(), tree.span(), tree.span())) }
            }
            _ => Ok(()),
        }
    })
}

fn expand(options: TokenStream, item: &TokenStream) -> Result<TokenStream, Failure> {
    let (math, rustc, mut outer) = (math_of(options)?, Invocation::of_this_process(), Vec::from_iter(item.clone()));
    let is_word = |tree: &TokenTree, word: &str| matches!(tree, TokenTree::Ident(it) if it.to_string() == word);
    let keyword = outer.iter().position(|it| is_word(it, "fn")).filter(|at| at + 2 < outer.len());
    let (Some(keyword), Some(TokenTree::Group(body))) = (keyword, outer.pop()) else {
        return Err(Failure(
            "only a function with a body can be a kernel".into(),
            Span::call_site(),
            Span::call_site(),
        ));
    };
    let (name, start) = (outer[keyword + 1].clone(), outer[keyword].span());
    let file = start.local_file().filter(|it| it.is_file());
    if file.is_none() && !rustc.makes_code {
        // An editor does not say where the function is, so its helpers would seem to be missing.
        return Ok(item.clone());
    }
    ensure_written_in_place(
        outer[keyword + 2..].iter().cloned().chain([body.clone().into()]).collect(),
        (start, body.span()),
    )?;

    let (text, source) = (item.to_string(), file.and_then(|it| std::fs::read_to_string(it).ok()));
    let (file, line) = (start.file(), name.span().line());
    let lower = || {
        let kernel = loopcast_rust::kernel(&text, (&file, line), source.as_deref(), rustc.settings)?;
        let image = if rustc.makes_code {
            image::build(&kernel, math, &rustc)
        } else {
            Ok(image::Image { has_launches: true, ..Default::default() })
        };
        Ok((kernel, image))
    };
    let (kernel, image) =
        loopcast_ir::on_large_stack(lower).map_err(|loopcast_rust::Complaint { reason, tokens: (first, last) }| {
            let tokens = flattened(item.clone());
            let span = |at: usize| tokens.get(at).unwrap_or(&name).span();
            Failure(format!("`{name}` cannot be a kernel: {reason}"), span(first), span(last))
        })?;
    let image = image
        .map_err(|error| Failure(format!("cannot compile the kernel `{name}`: {error}"), name.span(), name.span()))?;

    let public = outer[..keyword].iter().position(|it| is_word(it, "pub"));
    let reach = public
        .map(|at| if let TokenTree::Group(reach) = &outer[at + 1] { format!("pub{reach}") } else { "pub".into() });
    let (opening, companion) = expansion::of(&kernel, (math, &image), &reach.unwrap_or_default());
    let parse = |code: String| {
        code.parse::<TokenStream>()
            .map_err(|error| Failure(format!("internal error: {error}"), name.span(), name.span()))
    };

    let mut statements = Vec::from_iter(body.stream());
    let is_mark = |tree: &TokenTree, mark: char| matches!(tree, TokenTree::Punct(it) if *it == mark);
    let inner_attributes =
        statements.chunks_exact(3).take_while(|it| is_mark(&it[0], '#') && is_mark(&it[1], '!')).count();
    statements.splice(3 * inner_attributes..3 * inner_attributes, parse(opening)?);
    let mut new_body = Group::new(Delimiter::Brace, statements.into_iter().collect());
    new_body.set_span(body.span());
    Ok(outer.into_iter().chain([new_body.into()]).chain(parse(companion)?).collect())
}
