//! The command line.

use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};
use loopcast_compiler::MathMode;

use crate::live::{self, Cores};

/// Runs plain sequential loops on vector lanes, cores and GPUs, with the sequential answer.
#[derive(Parser)]
#[command(name = "loopcast", version)]
pub struct CommandLine {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Call a function of C, Java or Rust on numbers and files
    #[command(after_help = "Example:\n  loopcast run blur.c in=photo.png -o out=soft.png --check")]
    Run(Run),
    /// Call a C function block after block, on sound or pictures, in real time
    #[command(after_help = "Example:\n  loopcast stream lowpass.c in=voice.wav cutoff=800 -o out=dull.wav --block 64")]
    Stream(Stream),
    /// Mix stems or JACK ports through the console that a file describes
    #[command(after_help = "Example:\n  loopcast mix console.toml --osc 9000")]
    Mix(Mix),
    /// Say which loops are parallel, why the others are not, and what was done
    Explain(Explain),
    /// Time a function on every device at many sizes, and say from what size each beats the CPU
    #[command(after_help = "Example:\n  loopcast advise fir.c taps=32 --math fast --plot fir.svg")]
    Advise(Advise),
    /// Print the code that is generated for a function
    Emit(Emit),
    /// Take the C compiler's place: make CC="loopcast cc"
    #[command(disable_help_flag = true)]
    Cc {
        /// [--math MODE] [--explain[=summary]] [--all-loops] and the C compiler's own arguments
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
    /// Take javac's place: loopcast javac -d out Main.java
    #[command(disable_help_flag = true)]
    Javac {
        /// [--math MODE] [--explain] and javac's own arguments
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
    /// Emulate or test a fixed-function accelerator
    #[command(subcommand)]
    Almaif(crate::almaif::Command),
    /// List the kernels that can be named in place of a file, and need no C compiler
    Builtins {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// List the devices that loops can run on, or the ranges that a configuration gives them
    Devices {
        #[command(flatten)]
        config: Config,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Print a script that completes loopcast's commands in a shell
    #[command(after_help = "Example:\n  source <(loopcast completions bash)")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Print the man page
    #[command(after_help = "Example:\n  loopcast man | man -l -")]
    Man,
}

/// The source file, and how to read it.
#[derive(Args)]
pub struct Input {
    /// A .c, .java or .rs file, or the name of a built-in
    pub file: PathBuf,
    /// The function, if the file has several that other files can call
    #[arg(long = "fn", value_name = "NAME")]
    pub function: Option<String>,
    /// How freely floating-point arithmetic may be changed
    #[arg(long, value_enum, value_name = "MODE", default_value = "exact")]
    pub math: Math,
    /// Search a folder for headers
    #[arg(short = 'I', value_name = "DIR")]
    pub include: Vec<PathBuf>,
    /// Define a macro
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    pub define: Vec<OsString>,
}

/// Which rank and device gets which range.
#[derive(Args)]
pub struct Config {
    /// An Equalizer file whose nodes are ranks, whose pipes are devices, and whose compounds give ranges
    #[arg(long = "config", value_name = "FILE.eqc")]
    pub path: Option<PathBuf>,
    /// One of its layouts [default: the one that its canvas starts with]
    #[arg(long, value_name = "NAME", requires = "path")]
    pub layout: Option<String>,
}

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    pub input: Input,
    /// A number, a file (.npy .png .jpg .wav .csv), zeros:1080x1920 or random:1000
    #[arg(value_name = "NAME=VALUE")]
    pub values: Vec<OsString>,
    /// Save an array as it is after the call
    #[arg(short, long = "output", value_name = "NAME=FILE")]
    pub outputs: Vec<OsString>,
    /// Where to run: cpu, cuda, opencl, gles, almaif, an id such as opencl:1, a list such as cpu,cuda, or auto [default: $LOOPCAST_ON, else auto]
    #[arg(long, value_name = "DEVICES")]
    pub on: Option<String>,
    /// Also run the sequential function, compare, and print the speed-up
    #[arg(long)]
    pub check: bool,
    /// Fail if a loop cannot run on the named device
    #[arg(long)]
    pub strict: bool,
    /// Write a timeline of kernels and transfers, which ui.perfetto.dev opens
    #[arg(long, value_name = "FILE")]
    pub trace: Option<PathBuf>,
    #[command(flatten)]
    pub config: Config,
    /// Save the call's progress in this file, and resume from it if it exists
    #[arg(long, value_name = "FILE")]
    pub checkpoint: Option<PathBuf>,
    /// The time between two checkpoints
    #[arg(long, value_name = "SECONDS", default_value = "600", requires = "checkpoint", value_parser = live::parse_seconds)]
    pub checkpoint_seconds: f64,
    /// Print the result, the time and the launches as JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Stream {
    #[command(flatten)]
    pub input: Input,
    /// A source (a .wav file, jack:PORTS or v4l2:DEVICE), or a value as for `run`
    #[arg(value_name = "NAME=VALUE")]
    pub values: Vec<OsString>,
    /// Send an array to a .wav or .npy file, or jack:PORTS
    #[arg(short, long = "output", value_name = "NAME=SINK")]
    pub outputs: Vec<OsString>,
    /// The frames in a block [default: the sound server's, else 256]
    #[arg(long, value_name = "FRAMES")]
    pub block: Option<usize>,
    /// The sample rate [default: the sources', else 48000]
    #[arg(long, value_name = "HZ")]
    pub rate: Option<usize>,
    #[command(flatten)]
    pub live: Live,
}

#[derive(Args)]
pub struct Mix {
    /// The console file
    #[arg(value_name = "CONSOLE.toml", required_unless_present = "print_path")]
    pub console: Option<PathBuf>,
    /// How freely floating-point arithmetic may be changed
    #[arg(long, value_enum, value_name = "MODE", default_value = "exact")]
    pub math: Math,
    #[command(flatten)]
    pub live: Live,
    /// Print the C source of the signal path, to copy and change
    #[arg(long, exclusive = true)]
    pub print_path: bool,
}

/// Where and how a stream runs.
#[derive(Args)]
pub struct Live {
    /// Where to run: cpu, cuda, opencl, gles, an id such as opencl:1, or a list of them [default: $LOOPCAST_ON, else cpu]
    #[arg(long, value_name = "DEVICES")]
    pub on: Option<String>,
    /// Fail if a loop cannot run on the named device
    #[arg(long)]
    pub strict: bool,
    /// Give a GPU launches for each block, in place of a persistent kernel
    #[arg(long)]
    pub launch_each_block: bool,
    /// Give the GPUs of a list whole blocks in turn, in place of a share of each loop
    #[arg(long)]
    pub alternate: bool,
    /// A core for the blocks and one for each worker, such as 2,4-7 [default: the isolated ones if live, else any one]
    #[arg(long, value_name = "LIST", value_parser = live::parse_cores)]
    pub cores: Option<Cores>,
    /// Keep to the sample rate even with no device, as if live
    #[arg(long)]
    pub paced: bool,
    /// End after so much of the stream's own time [default: with the longest file, else at Ctrl-C]
    #[arg(long, value_parser = live::parse_seconds)]
    pub seconds: Option<f64>,
    /// End after so many blocks, or pictures
    #[arg(long, value_name = "COUNT", conflicts_with = "seconds")]
    pub blocks: Option<u64>,
    /// Take changes by OSC on this UDP port, on loopback unless an address is given
    #[arg(long, value_name = "[ADDRESS:]PORT", value_parser = live::parse_osc)]
    pub osc: Option<SocketAddr>,
    /// Draw the histogram of block times
    #[arg(long, value_name = "FILE.svg")]
    pub plot: Option<PathBuf>,
    /// Print the report as JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Explain {
    #[command(flatten)]
    pub input: Input,
    /// A value for a parameter, to judge the loops for that value alone. With all inputs, the call is profiled
    #[arg(value_name = "NAME=VALUE")]
    pub values: Vec<OsString>,
    /// Build the kernels for this device, and say what they take of it
    #[arg(long, value_name = "DEVICE")]
    pub on: Option<String>,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Advise {
    #[command(flatten)]
    pub input: Input,
    /// A value, as for `run`. Sizes that are left out are swept, and arrays are random
    #[arg(value_name = "NAME=VALUE")]
    pub values: Vec<OsString>,
    /// Draw the figures
    #[arg(long, value_name = "FILE.svg")]
    pub plot: Option<PathBuf>,
    /// About how long the sweep may take
    #[arg(long, default_value = "30")]
    pub seconds: f64,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Emit {
    #[command(flatten)]
    pub input: Input,
    /// What to print
    #[arg(long, value_enum)]
    pub target: Target,
    /// With --target ir, print the IR after each pass that changes it
    #[arg(long)]
    pub passes: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Target {
    /// The intermediate representation
    Ir,
    /// A C file that replaces a C source file; for Java and Rust, the generated code alone
    C,
    /// Fragment shaders for OpenGL ES 2.0
    Gles,
    /// The OpenCL C kernels of each launch, for a usual graphics card
    Opencl,
    /// The same in CUDA
    Cuda,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Math {
    /// The same bits as the sequential program
    Exact,
    /// Sums may be reordered, multiplies and adds fused, and library functions approximated
    Fast,
}

impl From<Math> for MathMode {
    fn from(math: Math) -> Self {
        match math {
            Math::Exact => Self::Exact,
            Math::Fast => Self::Fast,
        }
    }
}
