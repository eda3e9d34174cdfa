//! The built-ins that have ids, against values that are worked out here from what PoCL says of each.

use loopcast::{Argument, Buffer, Function, Math, Options, Pod, Runtime};

enum Given {
    Number(Argument<'static>),
    Array(Vec<u8>),
    /// What it starts as, and what it must become.
    Output(Vec<u8>, Vec<u8>),
}

fn number(value: impl Into<Argument<'static>>) -> Given {
    Given::Number(value.into())
}

fn array<T: Pod>(values: &[T]) -> Given {
    Given::Array(bytemuck::cast_slice(values).into())
}

fn updated<T: Pod>(before: &[T], after: &[T]) -> Given {
    Given::Output(bytemuck::cast_slice(before).into(), bytemuck::cast_slice(after).into())
}

fn output<T: Pod>(values: &[T]) -> Given {
    Given::Output(vec![0x55; size_of_val(values)], bytemuck::cast_slice(values).into())
}

fn sizes<const N: usize>(values: [i32; N], rest: impl IntoIterator<Item = Given>) -> Vec<Given> {
    values.into_iter().map(number).chain(rest).collect()
}

/// 1, 2, -0.5, the least subnormal, 3 and 0: the columns of a matrix of 2 by 3.
const HALVES: [u16; 6] = [0x3C00, 0x4000, 0xB800, 0x0001, 0x4200, 0];
/// 4, 1024 and 1.
const HALF_COLUMN: [u16; 3] = [0x4400, 0x6400, 0x3C00];
const HALF_PRODUCT: [f32; 2] = [4.0 - 512.0 + 3.0, 8.0 + 1.0 / 16384.0];

/// Each id, with its name and a call.
fn cases() -> Vec<(u64, &'static str, Vec<Given>)> {
    let picture = || array::<u8>(&[10, 20, 30, 40, 50, 60, 70, 80, 90, 100, 110, 120]);
    let image = array(&[1_f32, 2., 3., 4., 5., 6., 7., 8., 9., 1., 0., 1., 0., 1., 0., 1., 0., 1.]);
    let convolution = [number(2.0), number(1.0), image, array(&[1_f32, 10., 100., 1000., 1., 1., 1., 1.])];
    let convolved = updated(&[1_f32; 8], &[8021., 13065., 14081., 19731., 3., 5., 3., 5.]);
    vec![
        (0, "pocl.copy.i8", sizes([3], [array(&[1_i8, -2, 3]), updated(&[9_i8; 5], &[1, -2, 3, 9, 9])])),
        (1, "pocl.add.i32", sizes([2], [array(&[i32::MAX, -5]), array(&[1, 2]), output(&[i32::MIN, -3])])),
        (2, "pocl.mul.i32", sizes([2], [array(&[0x10001, -5]), array(&[0x10001, 3]), output(&[0x20001, -15])])),
        (3, "pocl.ledblink", sizes([2], [updated(&[7], &[7]), updated(&[8], &[8])])),
        (4, "pocl.countred", sizes([5], [array(&[100, 101, 0x7F00, -1, 0x1C8]), output(&[3])])),
        (
            6,
            "pocl.sgemm.local.f32",
            sizes([1, 3, 2], [array(&[1_f32, 2.]), array(&[1_f32, 2., 3., 4., 5., 6.]), output(&[9_f32, 12., 15.])]),
        ),
        (
            7,
            "pocl.sgemm.scale.tensor.f16f16f32",
            sizes(
                [2, 1, 3],
                [
                    array(&HALVES),
                    array(&HALF_COLUMN),
                    updated(&[1_f32; 2], &HALF_PRODUCT.map(|it| 2.0 * it + 0.5)),
                    number(2.0),
                    number(0.5),
                ],
            ),
        ),
        (
            8,
            "pocl.sgemm.tensor.f16f16f32",
            sizes([2, 1, 3], [array(&HALVES), array(&HALF_COLUMN), output(&HALF_PRODUCT)]),
        ),
        (9, "pocl.abs.f32", sizes([3], [array(&[-1.5_f32, -0.0, 2.0]), output(&[1.5_f32, 0.0, 2.0])])),
        (12, "pocl.add.i8", sizes([2], [array(&[127_i8, -1]), array(&[1_i8, -1]), output(&[-128_i8, -2])])),
        // Two groups of one channel each. Rows go by 1 and are dilated by 1; columns go by 2, with a padding of 1.
        (
            20,
            "pocl.dnn.conv2d.nchw.f32",
            sizes([1, 2, 3, 3, 2, 1, 2, 2, 1, 2, 1, 1, 0, 1, 2], convolution.into_iter().chain([convolved])),
        ),
        // The first scale is that of the rows.
        (
            21,
            "org.khronos.openvx.scale_image.nn.u8",
            sizes(
                [2, 2, 2, 3, 2],
                [picture(), output::<u8>(&[10, 20, 50, 60, 70, 80, 110, 120]), number(1.0), number(1.5)],
            ),
        ),
        // The pixel falls at x = 0.25 and y = 0.5, so the one below weighs 1/8, and the one to the right 3/8.
        (
            22,
            "org.khronos.openvx.scale_image.bl.u8",
            sizes([2, 1, 1, 3, 2], [picture(), output::<u8>(&[22, 82]), number(1.5), number(2.0)]),
        ),
        (
            23,
            "org.khronos.openvx.tensor_convert_depth.wrap.u8.f32",
            sizes([2], [array::<u8>(&[0, 255]), output(&[-0.25_f32, 63.5]), number(4.0), number(1.0)]),
        ),
        (
            24,
            "org.khronos.openvx.minmaxloc.r1.u8",
            sizes(
                [2, 3],
                [
                    array::<u8>(&[5, 9, 4, 2, 9, 2]),
                    output(&[2_u8]),
                    output(&[9_u8]),
                    output(&[0_u32, 1]),
                    output(&[1_u32, 0]),
                ],
            ),
        ),
        (
            0x8000,
            "pocl.vecadd_i3",
            sizes([3], [array::<u8>(&[7, 3, 0xF9]), array::<u8>(&[1, 4, 1]), output::<u8>(&[0, 7, 2])]),
        ),
    ]
}

#[test]
fn the_list_has_just_these_ids() {
    let listed = Function::builtins().unwrap().into_iter().filter_map(|it| Some((it.id?, it.name)));
    assert_eq!(Vec::from_iter(listed), Vec::from_iter(cases().into_iter().map(|(id, name, _)| (id, name.into()))));
}

#[test]
fn each_is_right_on_every_kind_of_device() {
    let runtime = Runtime::with_options(Options::default());
    for (on, math, left_to_cpu) in
        [("cpu", Math::Exact, &[0_u64; 0][..]), ("opencl", Math::Exact, &[]), ("gles", Math::Fast, &[])]
    {
        let (device, mut fell_back) = (runtime.device(on).unwrap(), Vec::<u64>::new());
        for (id, name, given) in cases() {
            let buffer = |it: &Given| {
                if let Given::Array(bytes) | Given::Output(bytes, _) = it {
                    Buffer::from_slice(bytes).ok()
                } else {
                    None
                }
            };
            let buffers: Vec<_> = given.iter().map(buffer).collect();
            let arguments = given.iter().zip(&buffers).map(|both| match both {
                (Given::Number(number), _) => number.clone(),
                (_, buffer) => buffer.as_ref().unwrap().part(..).untyped(),
            });
            let outcome = Function::builtin(name, math).unwrap().call(&device, &Vec::from_iter(arguments)).expect(name);
            for (given, buffer) in given.iter().zip(&buffers) {
                if let (Given::Output(_, expected), Some(buffer)) = (given, buffer) {
                    assert_eq!(buffer.to_vec().unwrap(), *expected, "{name} on {on}");
                }
            }
            let is_there = !outcome.launches.is_empty() && outcome.launches.iter().all(|it| it.device == device.name());
            // Blinking has no loop.
            fell_back.extend((on != "cpu" && id != 3 && !is_there).then_some(id));
        }
        assert_eq!(fell_back, left_to_cpu, "on {on}");
    }
}
