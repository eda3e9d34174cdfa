//! The Rust that calls a kernel's code.

use loopcast_front::{Parameter, Shape};
use loopcast_ir::MathMode;
use loopcast_rust::Kernel;
use proc_macro::Literal;

use crate::image::Image;

const KERNEL: &str = "::loopcast::internal::Kernel";

/// An expression of the type `&'static Kernel`.
fn description(kernel: &Kernel, math: MathMode, image: &Image) -> String {
    let signature = Literal::string(&serde_json::to_string(&kernel.signature).unwrap_or_default());
    let bytes = Literal::byte_string(&image.bytes);
    format!("{{ static KERNEL: {KERNEL} = {KERNEL}::new({bytes}, {signature}, ::loopcast::Math::{math:?}); &KERNEL }}")
}

/// What goes before the function's own statements, and what goes beside the function.
pub fn of(kernel: &Kernel, (math, image): (MathMode, &Image), visibility: &str) -> (String, String) {
    let (name, described) = (&kernel.signature.name, description(kernel, math, image));
    match kernel.is_associated {
        true => (opening(kernel, &described, image), String::new()),
        false => {
            (opening(kernel, &format!("r#{name}::loopcast_kernel()"), image), companion(kernel, &described, visibility))
        }
    }
}

fn opening(kernel: &Kernel, described: &str, image: &Image) -> String {
    if !image.has_launches {
        return String::new();
    }
    let value = |(Parameter { name, shape, is_const, .. }, (_, is_one)): (&Parameter, &(&str, bool))| match (
        shape, is_const, is_one,
    ) {
        (Shape::Number, ..) => format!("::loopcast::internal::Plain::bits(r#{name})"),
        (_, true, true) => format!("::loopcast::internal::lend(::core::slice::from_ref(r#{name}))"),
        (_, false, true) => format!("::loopcast::internal::lend_mut(::core::slice::from_mut(r#{name}))"),
        (_, true, false) => format!("::loopcast::internal::lend(&r#{name}[..])"),
        (_, false, false) => format!("::loopcast::internal::lend_mut(&mut r#{name}[..])"),
    };
    let parameters = &kernel.signature.parameters;
    let arguments = Vec::from_iter(parameters.iter().zip(&kernel.numbers).map(value)).join(", ");
    let (result, returned) = kernel
        .result
        .map_or(("_", String::new()), |ty| ("bits", format!("<{ty} as ::loopcast::internal::Plain>::of_bits(bits)")));
    // The arguments and the arrays' sizes, then the results of the preflight.
    let slots = 3 * kernel.function.parameters.len() + 2;
    let call = format!("{described}.call(&[{arguments}], &mut [0; {slots}])");
    format!("if let ::core::option::Option::Some({result}) = unsafe {{ {call} }} {{ return {returned}; }}")
}

fn companion(kernel: &Kernel, described: &str, visibility: &str) -> String {
    let (name, parameters) = (&kernel.signature.name, &kernel.signature.parameters);
    let device = std::iter::successors(Some("device".to_owned()), |it| Some(format!("{it}_")))
        .find(|it| parameters.iter().all(|own| own.name != *it));
    let device = device.unwrap_or_default();
    let declare = |(it, (ty, _)): (&Parameter, &(&str, bool))| match it.shape {
        Shape::Number => format!(", r#{}: {ty}", it.name),
        _ => format!(", r#{}: &::loopcast::Buffer<{}>", it.name, if it.is_bool { "u8" } else { ty }),
    };
    let declared: String = parameters.iter().zip(&kernel.numbers).map(declare).collect();
    let passed: String = parameters.iter().map(|it| format!("::core::convert::Into::into(r#{}), ", it.name)).collect();
    format!(
        r#"
        #[doc = "The kernel `{name}`, for buffers that stay on a device."]
        #[allow(non_camel_case_types, dead_code)]
        {visibility} enum r#{name} {{}}

        #[allow(dead_code, clippy::too_many_arguments)]
        impl r#{name} {{
            fn loopcast_kernel() -> &'static {KERNEL} {described}

            #[doc = "It as a function of the library."]
            pub fn function() -> ::loopcast::Result<::loopcast::Function> {{ Self::loopcast_kernel().function() }}

            #[doc = "Enqueues a call, after those that its buffers must wait for."]
            pub fn enqueue({device}: &::loopcast::Device{declared}) -> ::loopcast::Result<::loopcast::Fence> {{
                Self::function()?.enqueue({device}, &[{passed}], &[])
            }}
        }}"#
    )
}
