//! Compiled functions, and calling them.

use std::sync::{Arc, OnceLock};

use loopcast_compiler::{Compiled, Kernel, Passed, Progress, Shape, SharedKernel, Signature};
use loopcast_runtime::{Job, Pages, Slice, Standing, Storage, Turn, Until};

use crate::argument::{Fitted, number_of};
use crate::fence::Ending;
use crate::rows::Rows;
use crate::{Argument, Device, Error, ErrorKind, Fence, Launch, Outcome, Result};

/// A compiled function, from [`crate::Source::compile`] or [`Self::builtin`]. Its clones share its file-scope and `static`
/// variables, and its calls take turns on the host. If it has an [unchecked](Self::unchecked) part, they run in the order
/// that they are made.
#[derive(Clone)]
pub struct Function(Arc<Loaded>);

struct Loaded {
    kernel: Kernel,
    signature: Signature,
    /// By position, whether it may write through a parameter.
    writes: Vec<bool>,
    /// A second copy, so that an urgent call need not wait for another. A function with state has none.
    spare: OnceLock<Option<Kernel>>,
    /// A third, for calls on the caller's own memory that need no scheduler.
    shared: OnceLock<Option<SharedKernel>>,
    /// Each stream loads a copy of its own.
    compiled: Compiled,
    /// Stands for what its unchecked part may change, such as `static` variables, so that its calls keep their order.
    state: Option<Slice>,
}

/// The finer points of a call.
#[derive(Clone, Copy)]
pub struct Manner {
    /// When it returns.
    pub until: Until,
    /// Whether loops too small for threads are reported as launches.
    pub report_every_launch: bool,
}

/// A call whose arguments fit.
struct Task {
    function: Function,
    device: Device,
    arguments: Vec<Fitted>,
    slices: Vec<Slice>,
}

impl Function {
    /// Its name in the source.
    pub fn name(&self) -> &str {
        &self.0.signature.name
    }

    /// Why a part of it was left to the C compiler, and so has no checks; `None` if all of it is checked.
    pub fn unchecked(&self) -> Option<&str> {
        self.0.compiled.unchecked().map(String::as_str)
    }

    pub(crate) fn signature(&self) -> &Signature {
        &self.0.signature
    }

    pub(crate) fn compiled(&self) -> &Compiled {
        &self.0.compiled
    }

    pub(crate) fn shared(&self) -> Option<&SharedKernel> {
        let has_rows = || self.signature().parameters.iter().any(|it| matches!(it.shape, Shape::Rows(_)));
        self.0.shared.get_or_init(|| (!has_rows()).then(|| self.0.compiled.load_shared()).flatten()).as_ref()
    }

    fn kernel_for(&self, device: &Device) -> &Kernel {
        let Loaded { kernel, spare, compiled, state, .. } = &*self.0;
        // SAFETY: it is the code that was loaded before.
        let load = || spare.get_or_init(|| unsafe { compiled.load() }.ok()).as_ref();
        (device.0.is_urgent() && state.is_none()).then(load).flatten().unwrap_or(kernel)
    }

    /// Calls it on this thread, after the earlier calls that its buffers must wait for, and returns when its kernels have
    /// ended. Its results stay where they were made until something wants them.
    ///
    /// There is one argument for each parameter, sizes included. If the device is lost while the host still has the
    /// inputs, the call runs again on the CPU, and its launches say so.
    pub fn call(&self, device: &Device, arguments: &[Argument]) -> Result<Outcome> {
        call_in_manner(self, device, arguments, Manner { until: Until::Finished, report_every_launch: false })
    }

    /// Has the device's thread call it, and returns at once. It runs after the fences, and after the earlier calls that
    /// its buffers must wait for; if one of those fences has failed, so does it.
    ///
    /// Long loops of independent calls take turns on the device, or run side by side where that is faster.
    ///
    /// An error here means that the arguments do not fit. All others come from [`Fence::wait`].
    pub fn enqueue(&self, device: &Device, arguments: &[Argument], after: &[&Fence]) -> Result<Fence> {
        let (task, ending) = (Task::new(self, device, arguments)?, Arc::new(OnceLock::new()));
        let (claims, result) = (task.claims(), Arc::clone(&ending));
        let after: Vec<_> = after.iter().copied().cloned().collect();
        let tickets = after.iter().map(|fence| fence.ticket.clone()).collect();
        let work = Box::new(move |standing: &Standing| {
            let manner = Manner { until: Until::Enqueued, report_every_launch: false };
            result.get_or_init(|| task.run(&after, manner, Some(standing)));
        });
        let task =
            loopcast_runtime::Task { resource: Arc::as_ptr(&self.0).addr(), is_urgent: device.0.is_urgent(), work };
        let ticket = device.0.queue().push(&claims, tickets, task);
        let ticket = ticket.map_err(|cause| Error::system(format!("cannot start a thread: {cause}")))?;
        Ok(Fence { ticket, ending, wait: device.0.options().wait })
    }
}

impl Task {
    fn new(function: &Function, device: &Device, given: &[Argument]) -> Result<Self> {
        let Loaded { signature: Signature { name, parameters, .. }, writes, .. } = &*function.0;
        let wrong = |message| Error::new(ErrorKind::Usage, message);
        if given.len() != parameters.len() {
            let declared: Vec<_> = parameters.iter().map(|parameter| parameter.text.as_str()).collect();
            return Err(wrong(format!("`{name}` takes ({}), but is given {}", declared.join(", "), given.len())));
        }
        let (mut arguments, mut slices) = (Vec::with_capacity(given.len()), Vec::new());
        for ((argument, parameter), &writes) in given.iter().zip(parameters).zip(writes) {
            let fitted = argument.fit(parameter, writes);
            arguments.push(fitted.map_err(|why| wrong(format!("in a call of `{name}`, `{}` {why}", parameter.text)))?);
            if let Some(Fitted::Array(slice) | Fitted::Rows(slice, _)) = arguments.last() {
                slices.push(slice.clone());
            }
        }
        Ok(Self { function: function.clone(), device: device.clone(), arguments, slices })
    }

    /// What orders it with other tasks.
    fn claims(&self) -> Vec<Slice> {
        self.slices.iter().chain(&self.function.0.state).cloned().collect()
    }

    /// Runs it, once its turn has come. If it fails, what it may write is spoilt.
    fn run(&self, after: &[Fence], manner: Manner, standing: Option<&Standing>) -> Ending {
        let passed = after.iter().try_for_each(|fence| fence.pass(Some(&self.device.0)).map(drop));
        passed.and_then(|()| self.perform(manner, standing)).inspect_err(|error| {
            let cause = match error.kind() {
                ErrorKind::Spoilt => error.to_string(),
                _ => format!("a buffer has no values, since a call of `{}` failed: {error}", self.function.name()),
            };
            self.slices.iter().filter(|slice| slice.is_written).for_each(|slice| slice.spoil(&cause));
        })
    }

    fn perform(&self, Manner { until, report_every_launch }: Manner, standing: Option<&Standing>) -> Ending {
        let (kernel, signature) = (self.function.kernel_for(&self.device), self.function.signature());
        let spread = |argument: &Fitted| match argument {
            Fitted::Rows(slice, count) => {
                // SAFETY: it is this task's turn on the slice, and the host has it.
                Rows::spread(unsafe { &*slice.bring_home().map_err(Error::spoilt)? }, *count).map(Some)
            }
            _ => Ok(None),
        };
        let tables = self.arguments.iter().map(spread).collect::<Result<Vec<_>>>()?;
        let pass = |(argument, rows): (&Fitted, &Option<Rows>)| match (argument, rows) {
            (Fitted::Number(bytes), _) => Passed::Number(*bytes),
            (Fitted::Lent(span), _) => Passed::Array(span.clone()),
            (_, Some(rows)) => Passed::Array(rows.table.span()),
            (Fitted::Array(slice) | Fitted::Rows(slice, _), None) => Passed::Array(slice.span.clone()),
        };
        let passed: Vec<_> = self.arguments.iter().zip(&tables).map(pass).collect();
        let lent =
            self.arguments.iter().filter_map(|it| if let Fitted::Lent(span) = it { Some(span.clone()) } else { None });
        // Those that overlap are one allocation.
        let lent: rangemap::RangeSet<_> = lent.filter(|span| !span.is_empty()).collect();
        let other_arrays: Vec<_> = tables.iter().flatten().flat_map(Rows::allocations).chain(lent).collect();
        let job = Job {
            target: &self.device.0,
            slices: &self.slices,
            other_arrays: &other_arrays,
            report_every_launch,
            until,
            standing,
        };
        // SAFETY: the arguments fit the signature, it is this task's turn on them, and whoever compiled the function has
        // vouched for the part that has no checks.
        let returned = unsafe { kernel.call(&passed, job) }.map_err(Error::of_compiler)?;

        for ((parameter, argument), rows) in signature.parameters.iter().zip(&self.arguments).zip(&tables) {
            if let (Fitted::Rows(slice @ Slice { is_written: true, .. }, _), Some(rows)) = (argument, rows) {
                let astray = format!("after the call, `{}` points at rows that it was not given", parameter.name);
                // SAFETY: it is this task's turn to write the slice.
                rows.gather(unsafe { &mut *slice.discard() }, &tables).ok_or(Error::new(ErrorKind::Check, astray))?;
            }
        }
        let result = signature.result.map(|scalar| number_of(scalar, returned.result));
        let launches = Launch::all_of(returned.launches);
        Ok((Outcome { result, time: returned.time, launches }, returned.tail))
    }
}

impl std::fmt::Debug for Function {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.debug_tuple("Function").field(&self.name()).finish()
    }
}

/// Loads a fresh copy of compiled code.
///
/// # Safety
/// As for [`crate::Source::compile`], and the signature must be the code's.
pub unsafe fn load(compiled: &Compiled, signature: &Signature) -> Result<Function> {
    // SAFETY: passed on to the caller.
    let kernel = unsafe { compiled.load() }.map_err(Error::of_compiler)?;
    let writes = (0..signature.parameters.len()).map(|position| compiled.may_write(position)).collect();
    let state = compiled.unchecked().map(|_| Pages::zeros(1)).transpose().map_err(Error::system)?;
    Ok(Function(Arc::new(Loaded {
        kernel,
        spare: OnceLock::new(),
        shared: OnceLock::new(),
        signature: signature.clone(),
        writes,
        compiled: compiled.clone(),
        state: state.map(|pages| Storage::new(pages).slice(0..1, true)),
    })))
}

/// As [`Function::call`].
pub fn call_in_manner(function: &Function, device: &Device, arguments: &[Argument], manner: Manner) -> Result<Outcome> {
    let task = Task::new(function, device, arguments)?;
    let turn = Turn::take(&task.claims(), Vec::new());
    turn.wait(device.0.options().wait);
    task.run(&[], manner, device.0.is_urgent().then(Standing::urgent).as_ref()).map(|(outcome, _)| outcome)
}

/// Calls it on the caller's own memory, with no lock and no record of its launches. `None` if it needs [`Function::call`].
///
/// # Safety
/// The frame has the arguments, the bytes in each array, and a slot for the result. They must suit [`crate::internal::lent`].
pub unsafe fn call_on_frame(function: &Function, device: &Device, frame: &mut [u64]) -> Option<Result<()>> {
    // SAFETY: passed on to the caller.
    let call = || Some(unsafe { function.shared()?.call(frame) }.map_err(Error::of_compiler));
    device.0.without_scheduler(call).flatten()
}

/// How far a call on another thread has come.
pub fn progress(function: &Function) -> Progress {
    function.0.kernel.progress()
}
