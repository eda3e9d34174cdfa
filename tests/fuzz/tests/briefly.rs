//! Every target of the fuzzer, on a few seeded mutations.

use loopcast_fuzz::{TARGETS, mutated};

#[test]
fn mutated_inputs_are_refused_or_give_valid_code() {
    let mut random = fastrand::Rng::with_seed(1);
    for target in &TARGETS {
        let (seeds, is_java) = ((target.seeds)(), target.name == "java");
        let inputs =
            (0..if is_java { 3 } else { 200 }).map(|turn| mutated(&seeds[turn % seeds.len()], is_java, &mut random));
        let accepted = inputs.filter(|input| (target.run)(input)).count();
        assert!(accepted >= if is_java { 1 } else { 20 }, "`{}` accepted only {accepted}", target.name);
    }
}
