//! Holds shaders to what an SGX530 can compile. Mesa forgives much more.

use std::path::Path;
use std::process::Command;

use loopcast_shaders::MOST_SAMPLERS;

/// These switch on the limits of GLSL ES 1.00's Appendix A.
const FORBIDDEN: [&str; 9] = [
    "nonInductiveForLoops",
    "whileLoops",
    "doWhileLoops",
    "generalUniformIndexing",
    "generalAttributeMatrixVectorIndexing",
    "generalVaryingIndexing",
    "generalSamplerIndexing",
    "generalVariableIndexing",
    "generalConstantMatrixVectorIndexing",
];

fn output_of(command: &mut Command) -> Result<String, String> {
    let output = command.output().map_err(|cause| format!("cannot run glslangValidator: {cause}"))?;
    let printed = String::from_utf8_lossy(&output.stdout).into_owned();
    if output.status.success() { Ok(printed) } else { Err(printed) }
}

/// Whether some loop is inside another. That rules out a fetch inside nested loops, on which the SGX compiler fails.
fn nests_loops(shader: &str) -> bool {
    let (mut depth, mut loop_depth) = (0, None);
    shader.lines().filter(|line| !line.starts_with("//")).any(|line| {
        let is_nested = line.contains("for (") && loop_depth.replace(depth).is_some();
        depth += line.matches('{').count() as isize - line.matches('}').count() as isize;
        loop_depth.take_if(|outside| depth <= *outside);
        is_nested
    })
}

/// Checks fragment shaders, with `glslangValidator` among other things. Their files are left in a folder.
pub fn check_shaders(shaders: &[String], folder: &Path) -> Result<(), String> {
    let write = |name: String, text: &str| {
        std::fs::write(folder.join(&name), text).map(|()| name).map_err(|cause| cause.to_string())
    };
    let usual = output_of(Command::new("glslangValidator").arg("-c"))?;
    let limits =
        FORBIDDEN.iter().fold(usual, |limits, name| limits.replace(&format!("{name} 1"), &format!("{name} 0")));
    let mut files = vec![write("limits.conf".into(), &limits)?];
    for (number, shader) in shaders.iter().enumerate() {
        let has_integers =
            shader.split(|c: char| !c.is_ascii_alphanumeric()).any(|word| word == "int" || word.starts_with("ivec"));
        if nests_loops(shader) || has_integers || shader.matches("uniform sampler2D").count() > MOST_SAMPLERS {
            return Err(format!("a shader has nested loops, integers or too many samplers:\n{shader}"));
        }
        files.push(write(format!("{number}.frag"), shader)?);
    }
    if shaders.is_empty() {
        Ok(())
    } else {
        output_of(Command::new("glslangValidator").args(files).current_dir(folder)).map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_mesa_forgives_is_refused() {
        let check = |body: &str| {
            let shader = format!("{}uniform float n;\nvoid main() {{\n{body}\n}}", loopcast_shaders::PREAMBLE);
            check_shaders(&[shader], tempfile::tempdir().unwrap().path())
        };
        let simple = "for (float k = 0.0; k < 9.0; k += 1.0) {\nif (k > n) break;\n}\n";
        assert_eq!(check(&simple.repeat(2)), Ok(()));
        assert!(check(&simple.replace("k < 9.0", "k < n")).is_err());
        assert!(check(&simple.replace("if (k > n) break;", simple)).is_err());
    }
}
