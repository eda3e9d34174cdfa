//! What has been made of one launch for one device. Failures are remembered too.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use loopcast_codegen::Parcel;
use loopcast_codegen::gpu::{self, Call, Form, Program, Recipe, Situation};
use loopcast_drivers::{Kernel, Resources};
use loopcast_fixed::Likeness;
use loopcast_shaders::{Conclusion, Nest, Script};

use super::Launch;
use super::packets::{Packet, likenesses};
use super::stored::compiling;
use crate::device::Device;

/// A script is for one call. A loop that comes round again, or swaps its arrays, finds its own among the last few.
const SCRIPTS_KEPT: usize = 8;

pub struct Built {
    pub program: Program,
    pub kernels: Vec<Box<dyn Kernel>>,
    pub form: Form,
    /// Some drivers finish compiling only at the first run.
    pub has_run: AtomicBool,
    /// What the main kernel takes, if the driver tells.
    pub resources: OnceLock<Option<Resources>>,
}

/// What a device must do for one call.
#[derive(Clone)]
pub enum Work {
    Kernels(Arc<Built>, Recipe),
    /// The flag says whether it is the launch's first script, whose shaders are still to be compiled.
    Draws(Arc<Script>, Arc<Conclusion>, bool),
    Packet(Arc<Packet>),
}

pub enum Builds {
    Refused(String),
    /// The same, but an accelerator may take some of the source's loops that it was made from.
    RefusedAsMerged(String),
    Programs(HashMap<Situation, Result<Arc<Built>, String>>),
    Scripts(Box<Nest>, VecDeque<(Call, Result<Work, String>)>),
    /// An accelerator's kernels that the launch may be.
    Packets(Vec<Likeness>),
}

impl Builds {
    pub fn new(parcel: &Parcel, launch: usize, device: &Device) -> Self {
        let start = || match device.draws() {
            _ if device.is_accelerator() => {
                let of = |launch| likenesses(parcel, launch, &device.contracts);
                let has_plainer = || parcel.plainer(launch).into_iter().any(|other| of(other).is_ok());
                of(launch)
                    .map(Self::Packets)
                    .or_else(|why| if has_plainer() { Ok(Self::RefusedAsMerged(why)) } else { Err(why) })
            }
            true => Nest::new(parcel, launch).map(|nest| Self::Scripts(nest.into(), VecDeque::new())),
            false => gpu::refusal(parcel, launch, &device.description().profile)
                .map_or(Ok(Self::Programs(HashMap::new())), Err),
        };
        compiling(start).unwrap_or_else(Self::Refused)
    }

    pub fn ensure_suits(&self) -> Result<(), String> {
        if let Self::Refused(reason) | Self::RefusedAsMerged(reason) = self { Err(reason.clone()) } else { Ok(()) }
    }

    pub fn work(
        &mut self,
        (parcel, own): (&Parcel, &Launch),
        device: &Device,
        (call, whole): (&Call, &Range<i64>),
        form: Form,
    ) -> Result<Work, String> {
        let launch = own.number();
        match self {
            Self::Refused(reason) | Self::RefusedAsMerged(reason) => Err(reason.clone()),
            Self::Packets(likenesses) => {
                Packet::for_call(own, likenesses, call).map(|packet| Work::Packet(packet.into()))
            }
            Self::Programs(programs) => {
                let build = |situation: &Situation| {
                    compiling(|| {
                        let program = gpu::lower(parcel, launch, &device.description().profile, situation)?;
                        let kernels = device.build(&program.source, parcel.plan.math, &program.kernels);
                        let (kernels, (has_run, resources)) =
                            (kernels.map_err(|fault| fault.to_string())?, Default::default());
                        Ok(Arc::new(Built { program, kernels, form, has_run, resources }))
                    })
                };
                let built = programs
                    .entry(Situation::of(parcel, launch, call, whole).in_form(form))
                    .or_insert_with_key(build)
                    .clone()?;
                built.program.recipe(call).map(|recipe| Work::Kernels(built, recipe))
            }
            Self::Scripts(nest, scripts) => {
                if let Some((_, work)) = scripts.iter().find(|(known, _)| known == call) {
                    return work.clone();
                }
                let made = compiling(|| nest.script(call)).map(|(script, ending)| (Arc::new(script), Arc::new(ending)));
                let work = |is_first| made.clone().map(|(script, ending)| Work::Draws(script, ending, is_first));
                scripts.truncate(SCRIPTS_KEPT - 1);
                scripts.push_front((call.clone(), work(false)));
                work(scripts.len() == 1)
            }
        }
    }
}
