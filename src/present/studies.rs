//! Plans, validations and the other results that are not runs.

use super::numbers::{estimate, level, number, percent, span};
use super::{Block, Present, table};
use crate::backend::Adapter;
use crate::run::{Forecast, KernelCheck};
use crate::stats::Estimate;
use crate::study::{Finding, Pickands, Plan, Validation, Verdict};

impl Plan {
    fn answer(&self, value: f64) -> String {
        if self.solved_for == "samples" { format!("n = {value:.0}") } else { format!("ε = {}", number(value)) }
    }
}

impl Present for Plan {
    fn finding(&self) -> String {
        let (confidence, at_least) = (percent(self.confidence), if self.lower_bound { "at least " } else { "" });
        let interval =
            span(self.interval.map(|end| if self.solved_for == "samples" { end.to_string() } else { number(end) }));
        match self.solved_for {
            "samples" => format!(
                "Staying within ε = {} with {confidence} confidence takes {at_least}{} samples (95% interval {interval}).",
                self.epsilon, self.samples
            ),
            _ => format!(
                "With {} samples and {confidence} confidence, ε is {at_least}{} (95% interval {interval}).",
                self.samples,
                number(self.epsilon)
            ),
        }
    }

    fn blocks(&self) -> Vec<Block> {
        let (found, theory) = (&self.confirmation, &self.predictions);
        let simulated = if self.solved_for == "samples" { self.samples as f64 } else { self.epsilon };
        let rows = [
            (
                "simulation",
                Some(simulated),
                if self.lower_bound { "a lower bound: the search may miss the supremum" } else { "an estimate" },
            ),
            ("PCH", theory.pch, "an approximation"),
            ("Vapnik", theory.vapnik, "proved sufficient"),
            ("Hoeffding", theory.hoeffding, "proved sufficient"),
        ];
        let rows = rows
            .into_iter()
            .filter_map(|(source, answer, kind)| Some([source.into(), self.answer(answer?), kind.into()].map(Some)));
        let mut blocks = vec![
            Block::Heading(self.question.clone()),
            Block::Text(self.finding()),
            table(["source", "answer", "standing"], rows),
        ];
        let (risk, interval) = (
            if found.hits == 0 {
                "no fresh trial strayed further".into()
            } else {
                format!("fresh trials strayed further with probability {}", number(found.probability))
            },
            span(found.interval.map(number)),
        );
        blocks.push(Block::Text(format!(
            "At the answer, {risk} ({interval}), against a target of {}.",
            number(1.0 - self.confidence)
        )));
        blocks.extend(
            (self.lower_bound && theory.vapnik.is_none())
                .then(|| Block::Text("No bound here proves any n sufficient for this loss and statistic.".into())),
        );
        let stand_in =
            self.steps.last().filter(|step| step.samples >= 100_000 && step.samples * 11 < self.samples * 10);
        blocks.extend(stand_in.map(|step| {
            Block::Text(format!(
                "The trials used n = {} at the same level b, as the supremum's law has settled by then.",
                step.samples
            ))
        }));
        blocks.extend(self.exceeds_rows.map(|rows| {
            Block::Text(format!(
                "That n exceeds the table's {rows} rows, which then stand in poorly for the population."
            ))
        }));
        blocks
    }
}

fn verdict_name(verdict: Verdict) -> String {
    serde_json::json!(verdict).as_str().unwrap_or_default().into()
}

impl Present for Validation {
    fn finding(&self) -> String {
        let count = |verdict: Verdict| self.claims.iter().filter(|finding| finding.verdict == verdict).count();
        let [holds, corrected, fails, open] =
            [Verdict::Holds, Verdict::HoldsAfterCorrection, Verdict::Fails, Verdict::Undecided].map(count);
        format!(
            "Of {} tests of the talk's claims, {holds} hold, {corrected} hold after correction, {fails} fail and {open} are undecided.",
            self.claims.len()
        )
    }

    fn blocks(&self) -> Vec<Block> {
        let row = |(index, finding): (usize, &Finding)| {
            let printed = finding.printed.map_or(String::new(), |printed| format!(" (printed: {})", number(printed)));
            let measured = match finding.interval {
                [Some(low), Some(high)] if low < high => {
                    format!("{} ({})", number(finding.measurement), span([low, high].map(number)))
                }
                [_, None] => format!("≥ {}", number(finding.measurement)),
                _ => number(finding.measurement),
            };
            let predicted = format!("{} {}{printed}", finding.relation, number(finding.prediction));
            [
                (index + 1).to_string(),
                finding.claim.clone(),
                finding.experiment.clone(),
                predicted,
                measured,
                verdict_name(finding.verdict),
            ]
            .map(Some)
        };
        vec![
            Block::Heading(format!("The talk's claims, at scale {} on {}", self.scale, self.device)),
            table(
                ["#", "claim", "experiment", "prediction", "measurement (95%)", "verdict"],
                self.claims.iter().enumerate().map(row),
            ),
            Block::Text(self.rule.clone()),
            Block::Text(self.finding()),
        ]
    }
}

impl Present for Pickands {
    fn finding(&self) -> String {
        format!(
            "K_{{{},1}} = {} (95% interval {}).",
            self.dim,
            estimate(Estimate { value: self.value, std_error: self.std_error }),
            span(self.interval.map(number))
        )
    }

    fn blocks(&self) -> Vec<Block> {
        let parts = format!(
            "From {} trials. The error is {} from sampling and {} from the extrapolation.",
            self.trials,
            number(self.sampling_error),
            number(self.extrapolation_error)
        );
        let rows = self.lattices.iter().map(|&(mesh, constant)| [level(mesh), estimate(constant)].map(Some));
        vec![table(["mesh", "lattice's constant"], rows), Block::Text(self.finding()), Block::Text(parts)]
    }
}

impl Present for Vec<Forecast> {
    fn finding(&self) -> String {
        let seconds: f64 = self.iter().map(|case| case.seconds).sum();
        let time = [(3600.0, "hours"), (60.0, "minutes")]
            .into_iter()
            .find(|unit| seconds > 2.0 * unit.0)
            .unwrap_or((1.0, "seconds"));
        format!(
            "About {} {} on this device, and {} MiB of memory.",
            number(seconds / time.0),
            time.1,
            self.iter().map(|case| case.memory_bytes >> 20).max().unwrap_or(0)
        )
    }

    fn blocks(&self) -> Vec<Block> {
        let row = |case: &Forecast| {
            let levels = |levels: &[f64]| {
                (!levels.is_empty()).then(|| levels.iter().map(|&b| level(b)).collect::<Vec<String>>().join(", "))
            };
            let search = format!(
                "{}{}",
                case.method.search,
                if case.method.accuracy == crate::Accuracy::LowerBound { " (lower bound)" } else { "" }
            );
            let sizes = [case.trials, case.method.weights, case.memory_bytes >> 20, case.disk_bytes.div_ceil(1 << 20)]
                .map(|size| Some(size.to_string()));
            let [trials, weights, memory, disk] = sizes;
            [
                Some(case.case.clone()),
                levels(&case.levels),
                levels(&case.tilted_levels),
                Some(search),
                trials,
                weights,
                memory,
                disk,
                Some(number(case.seconds)),
            ]
        };
        vec![
            table(
                ["case", "levels", "tilted", "search", "trials", "weights", "memory MiB", "disk MiB", "seconds"],
                self.iter().map(row),
            ),
            Block::Text(self.finding()),
        ]
    }
}

impl Present for Vec<Adapter> {
    fn finding(&self) -> String {
        match self.iter().find(|adapter| !adapter.software) {
            Some(adapter) => format!("`--backend auto` uses {adapter}."),
            None => format!(
                "There is no hardware GPU, so `--backend auto` uses the {}, on {} threads.",
                crate::Backend::cpu().name(),
                rayon::current_num_threads()
            ),
        }
    }

    fn blocks(&self) -> Vec<Block> {
        let row = |adapter: &Adapter| {
            [
                adapter.index.to_string(),
                adapter.name.clone(),
                adapter.api.clone(),
                adapter.driver.clone(),
                (if adapter.software { "software" } else { "hardware" }).into(),
            ]
            .map(Some)
        };
        (!self.is_empty())
            .then(|| table(["--device", "name", "API", "driver", "kind"], self.iter().map(row)))
            .into_iter()
            .chain([Block::Text(self.finding())])
            .collect()
    }
}

impl Present for Vec<KernelCheck> {
    fn finding(&self) -> String {
        format!("{} of {} checks against the CPU passed.", self.iter().filter(|check| check.passed).count(), self.len())
    }

    fn blocks(&self) -> Vec<Block> {
        let row = |check: &KernelCheck| {
            [
                check.kernels.clone(),
                format!("{} of {}", check.agreeing, check.trials),
                number(check.median_difference),
                (if check.passed { "passed" } else { "FAILED" }).into(),
            ]
            .map(Some)
        };
        vec![
            table(["kernels", "trials that agree", "median difference", "result"], self.iter().map(row)),
            Block::Text(self.finding()),
        ]
    }
}
