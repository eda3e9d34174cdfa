//! A plan as a built program carries it, so that a runtime can lower its launches for whatever device it finds.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use loopcast_analysis::rewrite::Live;
use loopcast_analysis::{Plan, Reduction};
use loopcast_ir::{Expr, For, Stmt, Var, validate, visit};
use serde::{Deserialize, Serialize};

use crate::gpu::Survey;
use crate::reductions::flag_choices;

/// The first byte of the stored form. Deflated JSON follows.
const FORMAT: u8 = 1;

/// A plan, and how its host program offers each launch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Parcel {
    /// The plan. The last of each `Choice`'s payload is a flag, which is set along with the rest.
    pub plan: Plan,
    /// By launch number.
    pub terms: Vec<Terms>,
    /// By launch number, what sums up a call. They are made when a device first asks.
    #[serde(skip)]
    pub(crate) surveys: OnceLock<Vec<Survey>>,
}

/// What passes between a host program and the runtime, for one launch.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Terms {
    /// The variables that the launch, its bounds and its footprints read, in the order that they are passed.
    pub inputs: Vec<Var>,
    /// The reductions' variables, in the order that they come back. Each is an input too.
    pub results: Vec<Var>,
    /// Whether the CPU's code can only run all of the range, since its threads share another loop of the nest.
    pub is_whole_on_cpu: bool,
}

/// If a launch is the first thing in a body to have an effect, the variables that are set between the last guard and it.
fn set_since_guard(body: &[Stmt], launch: usize) -> Option<Vec<Var>> {
    let mut set = Vec::new();
    for stmt in body {
        match stmt {
            Stmt::Require(_) => set.clear(),
            Stmt::Assume(_) => {}
            Stmt::Assign(var, _) => set.push(*var),
            Stmt::Block(_, inner) => return set_since_guard(inner, launch),
            Stmt::For(it) if it.launch == Some(launch) => return Some(set),
            _ => return None,
        }
    }
    None
}

impl Parcel {
    /// Wraps a plan.
    pub fn new(mut plan: Plan) -> Self {
        let mut body = std::mem::take(&mut plan.host.body);
        visit::statements_mut(&mut body, &mut |stmt| {
            if let Stmt::For(For { launch: Some(number), body, .. }) = stmt {
                flag_choices(&mut plan.host, &mut plan.launches[*number].reductions, body);
            }
        });
        plan.host.body = body;

        let mut terms = vec![Terms::default(); plan.launches.len()];
        visit::statements(&plan.host.body, &mut |stmt| {
            let Stmt::For(For { launch: Some(number), .. }) = stmt else { return };
            let launch = &plan.launches[*number];
            let results: BTreeSet<Var> = launch.reductions.iter().flat_map(Reduction::variables).collect();
            let mut inputs = Live::of(results.clone()).before(std::slice::from_ref(stmt));
            inputs.extend(launch.inputs());
            for (view, start, end) in &launch.restore {
                [&Expr::from(*view), start, end]
                    .iter()
                    .for_each(|it| it.walk(&mut |node| inputs.extend(node.as_var())));
            }
            inputs.retain(|var| plan.host.table(*var).is_none());
            terms[*number] =
                Terms { inputs: Vec::from_iter(inputs), results: Vec::from_iter(results), is_whole_on_cpu: false };
        });
        Self { plan, terms, surveys: OnceLock::new() }
    }

    /// The loop that is a launch.
    pub fn root(&self, launch: usize) -> Option<&For> {
        let mut found = None;
        visit::statements(&self.plan.host.body, &mut |stmt| match stmt {
            Stmt::For(it) if it.launch == Some(launch) => found = Some(it),
            _ => {}
        });
        found
    }

    /// The launches that do a launch's work loop by loop, as the source has it, if it is turned down before it has done anything.
    pub fn plainer(&self, launch: usize) -> Vec<usize> {
        let (host, mut found) = (&self.plan.host, Vec::new());
        visit::statements(&host.body, &mut |stmt| {
            let Stmt::Attempt(first, second) = stmt else { return };
            let Some(since) = set_since_guard(first, launch) else { return };
            let is_private = |var: &Var| {
                !host.results.contains(var) && visit::readings(&host.body, *var) == visit::readings(first, *var)
            };
            if since.iter().all(is_private) {
                visit::statements(second, &mut |stmt| {
                    found.extend(if let Stmt::For(it) = stmt { it.launch } else { None })
                });
            }
        });
        found
    }

    /// The stored form, which every later release reads.
    pub fn pack(&self) -> Vec<u8> {
        let json = serde_json::to_vec(self).expect("a plan has no map whose keys are not text");
        [&[FORMAT], &miniz_oxide::deflate::compress_to_vec(&json, 3)[..]].concat()
    }

    /// Reads the stored form.
    pub fn unpack(bytes: &[u8]) -> Result<Self, String> {
        let Some((&FORMAT, deflated)) = bytes.split_first() else {
            return Err("a later loopcast built this program; install its libloopcast".into());
        };
        let damaged = |cause: String| format!("the program's description of its loops is damaged ({cause})");
        let json = miniz_oxide::inflate::decompress_to_vec(deflated).map_err(|error| damaged(error.to_string()))?;
        let mut reader = serde_json::Deserializer::from_slice(&json);
        // The front end has limited the depth already.
        reader.disable_recursion_limit();
        let parcel = Self::deserialize(&mut reader).map_err(|error| damaged(error.to_string()))?;
        validate(&parcel.plan.host).map_err(damaged)?;
        Ok(parcel)
    }
}
