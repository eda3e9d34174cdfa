//! `loopcast almaif conform`.

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Args;
use loopcast::internal::contract_of_id;
use loopcast_drivers::almaif::{self, Listing};
use serde_json::json;

use super::cases::Case;
use super::definition::Definition;
use super::trial::Trial;
use crate::{Usage, print, progress};

#[derive(Args)]
pub struct Arguments {
    /// The names or ids of the kernels to test [default: all that LOOPCAST_ALMAIF lists]
    kernels: Vec<String>,
    /// The accelerator
    #[arg(long, value_name = "DEVICE", default_value = "almaif:0")]
    on: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// What one kernel has shown.
#[derive(Default)]
struct Finding {
    cases: usize,
    /// The circumstances and the difference, of each case that has one.
    failures: Vec<(String, String)>,
    /// Why no case ran.
    untested: Option<String>,
}

/// A device that has failed is claimed afresh for the next kernel.
fn test(listing: &Listing, definition: &mut Definition) -> Result<Finding> {
    let (contract, mut finding) = (definition.contract.clone(), Finding::default());
    if !contract.writes.contains(&true) {
        return Ok(Finding { untested: Some("it has no output to compare".into()), ..finding });
    }
    let driver = almaif::open(listing.clone()).and_then(|it| it.claim().map(|()| it)).map_err(|why| anyhow!(why))?;
    let accelerator = driver.accelerator().context("it is no accelerator")?;
    let mut obstacle = "no case fits its memory".to_owned();
    for case in Case::all(&contract, driver.description().largest_allocation) {
        let trial = Trial::new(&contract, &case);
        let Ok(expected) = trial.expected(definition).map_err(|why| obstacle = format!("the definition fails ({why})"))
        else {
            continue;
        };
        let found = trial.run(&*driver, accelerator);
        let difference =
            found.as_ref().map_or_else(|fault| Some(fault.to_string()), |found| trial.difference(&expected, found));
        finding.cases += 1;
        finding.failures.extend(difference.map(|difference| (trial.circumstances(), difference)));
        if found.is_err() {
            break;
        }
    }
    ensure!(
        finding.cases > 0,
        "{} cannot be tested, since {obstacle}; give it `samples` where it is registered",
        contract.name
    );
    Ok(finding)
}

fn to_text(name: &str, id: u64, Finding { cases, failures, untested }: &Finding) -> String {
    match (untested, failures.first()) {
        (Some(why), _) => format!("{name} (id {id}): not tested, since {why}\n"),
        (_, None) => format!("{name} (id {id}): all {cases} cases agree\n"),
        (_, Some((with, difference))) => {
            format!(
                "{name} (id {id}): {} of {cases} cases DIFFER\n  the first has {with}\n  {difference}\n",
                failures.len()
            )
        }
    }
}

pub fn conform(Arguments { kernels, on, json: as_json }: &Arguments) -> Result<()> {
    let listings = Listing::from_env().map_err(Usage)?;
    let number =
        if on == "almaif" { Some(0) } else { on.strip_prefix("almaif:").and_then(|it| it.parse::<usize>().ok()) };
    let Some(listing) = number.and_then(|number| listings.get(number)) else {
        bail!(Usage(format!(
            "--on names `{on}`, and the last accelerator in LOOPCAST_ALMAIF is almaif:{}",
            listings.len() - 1
        )))
    };
    let listed = listing.kernels.iter().map(|id| contract_of_id(*id).map(|it| it.name.clone()).map_err(Usage));
    let words = if kernels.is_empty() { listed.collect::<Result<_, _>>()? } else { kernels.clone() };
    let (mut reports, mut differing) = (Vec::new(), Vec::new());
    for mut definition in words.iter().map(|word| Definition::of(word)).collect::<Result<Vec<_>>>()? {
        let (name, id) = (definition.contract.name.clone(), definition.contract.id);
        let finding = progress::during(|| format!("testing {name}"), || test(listing, &mut definition))?;
        if !as_json {
            print(to_text(&name, id, &finding))?;
        }
        let failures: Vec<_> =
            finding.failures.iter().map(|(with, difference)| json!({"case": with, "difference": difference})).collect();
        reports.push(
            json!({"name": name, "id": id, "cases": finding.cases, "failures": failures, "untested": finding.untested}),
        );
        differing.extend((!finding.failures.is_empty()).then_some(name));
    }
    if *as_json {
        print(format!("{}\n", json!({"conforms": differing.is_empty(), "kernels": reports})))?;
    }
    ensure!(differing.is_empty(), "{} differs from the definition of {}", listing.place(), differing.join(", "));
    Ok(())
}
