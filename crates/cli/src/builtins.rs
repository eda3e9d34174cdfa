//! `loopcast builtins`.

use anyhow::Result;
use loopcast::{BuiltinInfo, Function};
use serde_json::json;

pub fn list(as_json: bool) -> Result<()> {
    let all = Function::builtins()?;
    crate::print(if as_json { format!("{}\n", to_json(&all)) } else { to_text(&all) })
}

fn to_json(all: &[BuiltinInfo]) -> serde_json::Value {
    let one = |BuiltinInfo { name, summary, result, parameters, tuned_for, id, .. }: &BuiltinInfo| json!({"name": name, "summary": summary, "result": result, "parameters": parameters, "tuned_for": tuned_for, "id": id});
    json!({"builtins": Vec::from_iter(all.iter().map(one))})
}

fn to_text(all: &[BuiltinInfo]) -> String {
    let declare = |BuiltinInfo { name, result, parameters, tuned_for, id, .. }: &BuiltinInfo| {
        let id = id.map_or(String::new(), |id| format!("  (id {id})"));
        let tuned =
            if tuned_for.is_empty() { String::new() } else { format!("  (tuned for {})", tuned_for.join(", ")) };
        format!("  {result} {name}({}){tuned}{id}\n", parameters.join(", "))
    };
    let family =
        |members: &[BuiltinInfo]| format!("{}\n{}", members[0].summary, String::from_iter(members.iter().map(declare)));
    all.chunk_by(|a, b| a.summary == b.summary).map(family).collect()
}
