//! Whole functions as persistent kernels: their answers on PoCL, their CUDA under NVRTC, and how they end.

use std::process::Command;
use std::sync::{Mutex, MutexGuard};

use loopcast_codegen::Isa;
use loopcast_codegen::gpu::persistent::{self, Home, Parameter};
use loopcast_codegen::gpu::{Dialect, Profile, Role};
use loopcast_compiler::generate;
use loopcast_drivers::Nvrtc;
use loopcast_front::Checks;
use loopcast_front::c::{Target, Unit};
use loopcast_ir::MathMode::{self, Exact, Fast};
use loopcast_ir::{Function, Scalar};
use loopcast_tests::cases::{CaseFile, files_in};
use loopcast_tests::loaded::{Guise, OpenCl};
use loopcast_tests::native::{Bench, output_of};
use loopcast_tests::persistent::Served;

/// A kernel that waits keeps one of PoCL's few threads.
fn alone() -> MutexGuard<'static, ()> {
    static KERNEL: Mutex<()> = Mutex::new(());
    KERNEL.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
}

fn blocks() -> CaseFile {
    CaseFile::read(&files_in(&["tests/cases/blocks"])[0]).unwrap()
}

fn unit_of(file: &CaseFile) -> Unit {
    Unit::new(output_of(Command::new("gcc").arg("-E").arg(&file.path)).unwrap(), &Target::lp64())
}

fn whole(unit: &Unit, name: &str) -> Function {
    unit.whole(unit.definitions().iter().find(|it| it.name == name).unwrap(), Checks::On).unwrap()
}

fn gives_the_answers(guise: Guise, math: MathMode) {
    let (_alone, file, device) = (alone(), blocks(), OpenCl::new(guise, None).unwrap());
    let unit = unit_of(&file);
    for (_, case, expected) in file.reference(&Bench::new(Isa::Scalar, false).unwrap(), |_| true).unwrap() {
        let function = whole(&unit, &case.prototype.name);
        let mut kernel = Served::start(&function, math, &[&case.call], device.target()).expect(&case.title);
        // The second block finds what the first has left in the kernel's own memory.
        for _ in 0..2 {
            let answer = kernel.call(&case.call).expect(&case.title);
            answer.compare(&expected, &case.call, case.prototype.result, case.likeness(math)).expect(&case.title);
        }
        let launches = kernel.stop();
        let starts = file.cases.iter().map(|other| other.definition.site.line);
        let own = case.definition.site.line
            ..starts.filter(|line| *line > case.definition.site.line).min().unwrap_or(u32::MAX);
        for demand in file.demands(math).iter().filter(|it| own.contains(&it.line) && it.word == "threads") {
            let has_run = launches.iter().any(|it| it.site.line == demand.line && it.times % 2 == 0);
            assert!(has_run, "{}: the loop in line {} is not among {launches:?}", case.title, demand.line);
        }
    }
}

#[test]
fn one_work_item_gives_exact_answers() {
    gives_the_answers(Guise::Own, Exact);
}

#[test]
fn a_group_gives_exact_answers() {
    gives_the_answers(Guise::Gpu, Exact);
}

#[test]
fn a_group_gives_fast_answers() {
    gives_the_answers(Guise::Gpu, Fast);
}

fn lower(function: &Function, math: MathMode, arrays: &[(Role, u64)]) -> Result<persistent::Program, String> {
    let count = function.parameters.iter().filter(|var| var.ty.scalar == Scalar::Ptr).count();
    let mut arrays = arrays.iter().cycle();
    let parameters = function.parameters[..function.parameters.len() - count].iter().map(|var| {
        let (role, bytes) = if var.ty.scalar == Scalar::Ptr { *arrays.next().unwrap() } else { (Role::Number, 0) };
        Parameter { role, bytes }
    });
    let plan = generate::plan(function, math).unwrap();
    persistent::lower(&plan, &Profile::typical(Dialect::Cuda), &parameters.collect::<Vec<_>>(), false)
}

fn function_of(text: &str) -> Function {
    whole(&Unit::new(text.into(), &Target::lp64()), "f")
}

#[test]
fn nvrtc_compiles_them_for_a_jetson_and_an_h100() {
    let (file, nvrtc) = (blocks(), Nvrtc::find().unwrap());
    let unit = unit_of(&file);
    for (case, architecture) in file.cases.iter().zip(["sm_62", "sm_90"].into_iter().cycle()) {
        let function = whole(&unit, &case.prototype.name);
        let source = lower(&function, Exact, &[(Role::State, 4096)]).unwrap().source;
        nvrtc.compile(&source, architecture, Exact, &[]).unwrap_or_else(|fault| panic!("{fault}\n{source}"));
    }
}

#[test]
fn parameters_go_to_local_memory_as_far_as_they_fit() {
    let function = function_of(
        "void f(int n, const float *in, const float *gain, const float *curve, float *state, float *out) {
           for (int i = 0; i < n; i++) out[i] = state[i] += in[i] * gain[i] + curve[i];
         }",
    );
    let arrays = [Role::Input, Role::Parameter, Role::Parameter, Role::State, Role::Output];
    let program = lower(&function, Exact, &Vec::from_iter(arrays.into_iter().zip([64, 64, 1 << 20, 64, 64]))).unwrap();
    use Home::{Device, Local, Shared};
    assert!(matches!(program.homes[..], [Shared, Device(_), Local(_), Device(_), Device(_), Device(_)]));
    assert!(program.items == 256 && program.source.contains("IN_LOCAL(f32, gain"), "{}", program.source);
}

#[test]
fn a_refusal_names_its_cause() {
    for (text, cause) in [
        ("float expf(float); void f(float *x) { x[0] = expf(x[0]); }", "`--math fast` allows that"),
        ("struct at { float *p; }; void f(struct at *s, float *x) { s->p = x; }", "pointers in memory"),
        ("void f(long a, float *x) { x[0] = *(float *)a; }", "pointer of an integer"),
        ("void f(int n, float *a, int *b) { char *p = n ? (char *)a : (char *)b; *(int *)p = 1; a[0] += 1; }", "types"),
    ] {
        let why = lower(&function_of(text), Exact, &[(Role::State, 64)]).unwrap_err();
        assert!(why.contains(cause), "{text}: {why}");
    }
}
