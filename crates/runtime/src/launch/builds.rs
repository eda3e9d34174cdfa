//! What has been made of one launch for one device. Failures are remembered too.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use loopcast_codegen::Parcel;
use loopcast_codegen::gpu::{self, Call, Program, Recipe, Situation};
use loopcast_drivers::Kernel;
use loopcast_shaders::{Conclusion, Nest, Script};

use super::stored::compiling;
use crate::device::Device;

/// A script is for one call. A loop that comes round again, or swaps its arrays, finds its own among the last few.
const SCRIPTS_KEPT: usize = 8;

pub struct Built {
    pub program: Program,
    pub kernels: Vec<Box<dyn Kernel>>,
}

/// What a device must do for one call.
#[derive(Clone)]
pub enum Work {
    Kernels(Arc<Built>, Recipe),
    Draws(Arc<Script>, Arc<Conclusion>),
}

pub enum Builds {
    Refused(String),
    Programs(HashMap<Situation, Result<Arc<Built>, String>>),
    Scripts(Box<Nest>, VecDeque<(Call, Result<Work, String>)>),
}

impl Builds {
    pub fn new(parcel: &Parcel, launch: usize, device: &Device) -> Self {
        let start = || match device.draws() {
            true => Nest::new(parcel, launch).map(|nest| Self::Scripts(nest.into(), VecDeque::new())),
            false => gpu::refusal(parcel, launch, &device.description().profile)
                .map_or(Ok(Self::Programs(HashMap::new())), Err),
        };
        compiling(start).unwrap_or_else(Self::Refused)
    }

    pub fn ensure_suits(&self) -> Result<(), String> {
        if let Self::Refused(reason) = self { Err(reason.clone()) } else { Ok(()) }
    }

    pub fn work(&mut self, parcel: &Parcel, launch: usize, device: &Device, call: &Call) -> Result<Work, String> {
        match self {
            Self::Refused(reason) => Err(reason.clone()),
            Self::Programs(programs) => {
                let build = |situation: &Situation| {
                    compiling(|| {
                        let program = gpu::lower(parcel, launch, &device.description().profile, situation)?;
                        let kernels = device.build(&program.source, parcel.plan.math, &program.kernels);
                        Ok(Arc::new(Built { kernels: kernels.map_err(|fault| fault.to_string())?, program }))
                    })
                };
                let built = programs.entry(Situation::of(parcel, launch, call)).or_insert_with_key(build).clone()?;
                built.program.recipe(call).map(|recipe| Work::Kernels(built, recipe))
            }
            Self::Scripts(nest, scripts) => {
                if let Some((_, work)) = scripts.iter().find(|(known, _)| known == call) {
                    return work.clone();
                }
                let work =
                    compiling(|| nest.script(call)).map(|(script, ending)| Work::Draws(script.into(), ending.into()));
                scripts.truncate(SCRIPTS_KEPT - 1);
                scripts.push_front((call.clone(), work.clone()));
                work
            }
        }
    }
}
