//! The built-ins that accelerators may have, under PoCL's names and ids. Their definitions are in `c/fixed.c`.

/// Lists are of parameters, between spaces.
#[derive(Debug)]
pub struct Fixed {
    pub id: u64,
    pub name: &'static str,
    pub function: &'static str,
    pub summary: &'static str,
    /// The grid and the arguments, unless the grid is the leading sizes and the arguments are the rest.
    pub order: Option<(&'static str, &'static str)>,
    /// The sizes that must be multiples of 16.
    pub tiled: &'static str,
    /// Whether it is built for fast maths too.
    pub has_floats: bool,
    /// For the conformance test, where not all values make sense: the names, and then a row of values for each case.
    pub samples: (&'static str, &'static [&'static [f64]]),
}

const fn plain(id: u64, name: &'static str, function: &'static str, summary: &'static str) -> Fixed {
    Fixed { id, name, function, summary, order: None, tiled: "", has_floats: false, samples: ("", &[]) }
}

const fn product(arguments: &'static str, grid: &'static str, rest: Fixed) -> Fixed {
    Fixed { order: Some((grid, arguments)), tiled: "m n k", has_floats: true, ..rest }
}

const SCALING: &str = "in out width_scale height_scale in_width in_height";
const CONVOLUTION: &str =
    "in weights out n c h w k fc fh fw stride_h stride_w dilation_h dilation_w padding_h padding_w groups alpha beta";

#[rustfmt::skip]
pub const FIXED: &[Fixed] = &[
    plain(0, "pocl.copy.i8", "pocl_copy_i8", "in[i]"),
    plain(1, "pocl.add.i32", "pocl_add_i32", "a[i] + b[i]"),
    plain(2, "pocl.mul.i32", "pocl_mul_i32", "a[i] * b[i]"),
    plain(3, "pocl.ledblink", "pocl_ledblink", "blinks an accelerator's LEDs, and elsewhere does nothing"),
    plain(4, "pocl.countred", "pocl_countred", "the number of pixels whose low byte is over 100"),
    product("a b c m n k", "n m", plain(6, "pocl.sgemm.local.f32", "pocl_sgemm_local_f32", "the matrix product of a and b")),
    product("a b c m n k alpha beta", "m n", plain(7, "pocl.sgemm.scale.tensor.f16f16f32", "pocl_sgemm_scale_tensor",
        "alpha * a b + beta * c, of 16-bit floats, column by column")),
    product("a b c m n k", "m n", plain(8, "pocl.sgemm.tensor.f16f16f32", "pocl_sgemm_tensor",
        "the matrix product of 16-bit floats, column by column")),
    Fixed { has_floats: true, ..plain(9, "pocl.abs.f32", "pocl_abs_f32", "the absolute value of in[i]") },
    plain(12, "pocl.add.i8", "pocl_add_i8", "a[i] + b[i]"),
    Fixed {
        order: Some(("", CONVOLUTION)),
        has_floats: true,
        samples: ("n c h w k fc fh fw stride_h stride_w dilation_h dilation_w padding_h padding_w groups beta", &[
            &[1., 1., 3., 3., 1., 1., 3., 3., 1., 1., 1., 1., 0., 0., 1., 0.],
            &[2., 3., 8., 9., 4., 3., 3., 3., 1., 1., 1., 1., 1., 1., 1., 0.],
            &[1., 4., 11., 7., 6., 2., 2., 3., 2., 1., 1., 2., 0., 2., 2., 0.5],
        ]),
        ..plain(20, "pocl.dnn.conv2d.nchw.f32", "pocl_conv2d_nchw_f32", "a layer's cross-correlation, as cuDNN defines it")
    },
    Fixed {
        order: Some(("rows columns planes", SCALING)),
        has_floats: true,
        samples: ("planes columns rows in_width in_height width_scale height_scale", &[
            &[1., 4., 4., 8., 8., 2., 2.], &[3., 16., 16., 8., 8., 0.5, 0.5], &[2., 8., 8., 12., 10., 1.25, 1.5],
        ]),
        ..plain(21, "org.khronos.openvx.scale_image.nn.u8", "openvx_scale_image_nn_u8", "a picture at another size, by the nearest pixel")
    },
    Fixed {
        order: Some(("width height planes", SCALING)),
        has_floats: true,
        samples: ("planes height width in_width in_height width_scale height_scale", &[
            &[1., 4., 4., 8., 8., 2., 2.], &[3., 8., 16., 20., 12., 1.25, 1.5],
        ]),
        ..plain(22, "org.khronos.openvx.scale_image.bl.u8", "openvx_scale_image_bl_u8", "a picture at another size, from four pixels")
    },
    Fixed {
        has_floats: true,
        ..plain(23, "org.khronos.openvx.tensor_convert_depth.wrap.u8.f32", "openvx_convert_depth_u8_f32", "(in[i] - offset) / norm")
    },
    plain(24, "org.khronos.openvx.minmaxloc.r1.u8", "openvx_minmaxloc_u8", "the least and greatest pixel, and the first x and y of each"),
    // PoCL has no id for it. This one is far from those that it has.
    plain(0x8000, "pocl.vecadd_i3", "pocl_vecadd_i3", "a[i] + b[i], of 3-bit integers in bytes"),
];
