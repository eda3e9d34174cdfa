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
