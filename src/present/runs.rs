//! A run or a prediction, case by case.

use super::numbers::{estimate, from_ln, level, number, span};
use super::{Block, Present, table};
use crate::engine::Accuracy;
use crate::record::{CaseRecord, Execution, LevelRecord, Record};
use crate::stats::{Estimate, Exceedance, Summary};
use crate::theory::PLACES;
use std::collections::BTreeMap;

fn interval(found: &Exceedance) -> String {
    span(found.ln_interval.map(|end| end.map_or("0".into(), from_ln)))
}

impl LevelRecord {
    /// The simulated probability in words: never a bare 0 unless it is exactly that.
    fn probability(&self, lower_bound: bool) -> Option<String> {
        let found = self.simulated.as_ref()?;
        Some(match (self.threshold, found.ln_probability) {
            (None, _) => "0 (out of reach)".into(),
            (_, None) if lower_bound => "no hits".into(),
            (_, None) => format!("< {}", number(found.interval[1])),
            (_, Some(ln)) => format!("{}{}", if lower_bound { "≥ " } else { "" }, from_ln(ln)),
        })
    }

    /// ln of the simulated probability over the heuristic's.
    pub(crate) fn ln_ratio(&self) -> Option<f64> {
        Some(self.simulated.as_ref()?.ln_probability? - self.predictions.ln_heuristic()?)
    }

    fn heuristic(&self) -> Option<String> {
        match self.predictions.ln_pch_range {
            Some(range) if self.predictions.reasons.contains_key("pch") => Some(span(range.map(from_ln))),
            _ => self.predictions.ln_heuristic().map(from_ln),
        }
    }
}

impl CaseRecord {
    fn is_lower_bound(&self) -> bool {
        self.execution.as_ref().is_some_and(|execution| execution.lower_bound)
    }

    fn main_table(&self) -> Block {
        let row = |at: &LevelRecord| {
            let (found, theory) = (at.simulated.as_ref().filter(|_| at.threshold.is_some()), &at.predictions);
            [
                Some(level(at.level)),
                at.epsilon.map(number),
                at.probability(self.is_lower_bound()),
                found.map(interval),
                found
                    .filter(|_| self.levels.iter().any(|at| at.importance))
                    .map(|found| format!("{:.0}", found.effective_hits)),
                at.heuristic(),
                at.ln_ratio().map(from_ln),
                theory.ln_refined.map(from_ln),
                theory.ln_vapnik.map(|ln| if ln < 0.0 { from_ln(ln) } else { "1".into() }),
                found.filter(|found| found.mean_volume > 0.0).map(|found| {
                    estimate(Estimate { value: found.mean_volume, std_error: found.mean_volume_std_error })
                }),
                theory.mean_volume.map(number),
            ]
        };
        let names = [
            "b",
            "ε",
            "P(sup > b)",
            "95% interval",
            "ESS",
            "PCH",
            "P/PCH",
            "refined",
            "Vapnik ≤",
            "volume",
            "in theory",
        ];
        table(
            if self.summary.is_some() {
                names
            } else {
                std::array::from_fn(|column| if column == 10 { "mean volume" } else { names[column] })
            },
            self.levels.iter().map(row),
        )
    }

    fn theory_table(&self) -> Block {
        let row = |at: &LevelRecord| {
            let (theory, capped) = (&at.predictions, |ln: f64| from_ln(ln.min(0.0)));
            [
                Some(level(at.level)),
                theory.ln_clump_count.map(from_ln),
                theory.ln_pch_integral.map(from_ln),
                theory.clumps.as_ref().map(|clumps| number(clumps.size)),
                theory.bundle_size.map(number),
                theory.ln_harmonic_bound.map(from_ln),
                theory.ln_harmonic_zeta.map(from_ln),
                theory.ln_talagrand.map(capped),
                theory.ln_hoeffding.map(capped),
                theory.consistent_error.map(number),
            ]
        };
        table(
            [
                "b",
                "clumps Λ",
                "PCH integral",
                "clump size",
                "bundle size",
                "harmonic ≥",
                "its ζ form",
                "Talagrand ≤",
                "Hoeffding ≤",
                "E if ν = 0 ≤",
            ],
            self.levels.iter().map(row),
        )
    }

    /// Each measured quantity of one level's clumps, beside its prediction.
    fn clump_table(&self, at: &LevelRecord) -> Option<Block> {
        let (found, theory) = (at.simulated.as_ref()?.clumps.as_ref()?, &at.predictions);
        let (predicted, mean) = (theory.clumps.as_ref(), found.count.value);
        let mut rows: Vec<(String, Option<Estimate>, Option<f64>)> = vec![
            ("clumps".into(), Some(found.count), predicted.map(|clumps| clumps.ln_count.exp())),
            (
                "E[D]".into(),
                Some(found.volume),
                theory.mean_volume.map(|volume| volume / self.question.sides.signs().len() as f64),
            ),
            (
                "E[D | D > 0]".into(),
                found.volume_given_any,
                predicted.map(|clumps| {
                    clumps.size * (clumps.ln_count - crate::math::ln_at_least_one(clumps.ln_count)).exp()
                }),
            ),
            ("clump size".into(), found.size, predicted.map(|clumps| clumps.size)),
            ("bundle size".into(), found.bundle_size, theory.bundle_size),
        ];
        let mut poisson =
            vec![mean / mean.exp_m1(), mean * mean / 2.0 / mean.exp_m1(), mean.powi(3) / 6.0 / mean.exp_m1()];
        poisson.push((1.0 - poisson.iter().sum::<f64>()).max(mean.powi(4) / 24.0 / mean.exp_m1()));
        rows.extend(
            found
                .counts
                .iter()
                .zip(poisson)
                .zip(["1", "2", "3", "4+"])
                .map(|((&share, poisson), count)| (format!("P({count} | any), Poisson"), Some(share), Some(poisson))),
        );
        rows.extend(found.axes.iter().enumerate().map(|(axis, &length)| {
            (
                format!("semi-axis {}", axis + 1),
                Some(length),
                predicted.and_then(|clumps| clumps.axes.get(axis).copied()),
            )
        }));
        let place = if self.theory.vc_dimension.is_some() { "E" } else { "w₁'s range" };
        for (tenth, &share) in found.places.iter().enumerate() {
            let expected = predicted.and_then(|clumps| clumps.places.get(tenth).copied());
            let name = format!(
                "maxima at {:.1} to {:.1} of {place}",
                tenth as f64 / PLACES as f64,
                (tenth + 1) as f64 / PLACES as f64
            );
            rows.extend((share.value.max(expected.unwrap_or(0.0)) > 0.005).then_some((name, Some(share), expected)));
        }
        let title = format!("one side's clumps at b = {}", level(at.level));
        Some(table(
            [&title, "measured", "predicted"],
            rows.into_iter().map(|(name, found, predicted)| [Some(name), found.map(estimate), predicted.map(number)]),
        ))
    }

    fn method(&self, execution: &Execution) -> String {
        let method = &execution.method;
        let within = if method.tolerance > 0.0 { format!(" to {:.0e}", method.tolerance) } else { String::new() };
        let quality = match method.accuracy {
            Accuracy::Exact => format!("exact{within}"),
            Accuracy::Refined => "refined, and its error is in the intervals".into(),
            Accuracy::Extrapolated => "corrected, and its error is in the intervals".into(),
            Accuracy::LowerBound => "a LOWER BOUND, and so is each probability".into(),
        };
        let left_out = if method.left_out > 0 {
            format!(" {} of the {} weights are left out for their small σ.", method.left_out, method.weights)
        } else {
            String::new()
        };
        format!("The supremum is {quality} ({}).{left_out}", method.search)
    }

    fn summary_lines(&self, summary: &Summary) -> Vec<String> {
        let mut lines = vec![format!(
            "Mean supremum {}.",
            estimate(Estimate { value: summary.mean_sup, std_error: summary.mean_sup_std_error })
        )];
        if let (Some(quantile), Some(root)) =
            (summary.quantiles.iter().find(|quantile| quantile.confidence == 0.95), self.samples.root())
        {
            let at_least = if self.is_lower_bound() { "at least " } else { "" };
            lines[0] += &format!(
                " 95% of training sets stay within ε = {at_least}{} ({}).",
                number(quantile.level / root),
                span(quantile.interval.map(|end| number(end / root)))
            );
        }
        if let (Some(gap), Some(root)) = (summary.mean_erm_gap, self.samples.root()) {
            let best = if self.candidates.is_empty() {
                "The net with the least training error".into()
            } else {
                format!("The best of the {} candidates", self.candidates.len())
            };
            lines.push(format!("{best} looks better than it is by {} on average.", estimate(gap.times(-1.0 / root))));
        }
        let by_starts: Vec<String> = summary
            .progress
            .iter()
            .enumerate()
            .map(|(doublings, bound)| format!("{} from {}", number(bound.value), 1 << doublings))
            .collect();
        lines.extend(
            (!by_starts.is_empty()).then(|| {
                format!("The mean bound by the number of starts: {}. `effort` adds more.", by_starts.join(", "))
            }),
        );
        lines
    }

    fn fact_lines(&self) -> Vec<String> {
        let (facts, list) = (&self.theory, |values: &[f64]| {
            values.iter().map(|&value| number(value)).collect::<Vec<String>>().join(", ")
        });
        let mut lines = Vec::new();
        if !facts.rho_quartiles.is_empty() {
            let name = facts
                .variance_maximum
                .first()
                .and_then(|&index| self.candidates.get(index as usize))
                .map(|candidate| format!(", for {:?}", candidate.name));
            let place = name
                .or_else(|| {
                    (facts.variance_maximum.len() <= 6).then(|| format!(", at w = ({})", list(&facts.variance_maximum)))
                })
                .unwrap_or_default();
            lines.push(format!(
                "σ is at most {}{place}. From there, the quartiles of ρ are {}, and of ζ {}.",
                number(facts.sigma_max),
                list(&facts.rho_quartiles),
                list(&facts.zeta_quartiles)
            ));
        }
        let pch =
            facts.shrinkage_pch.map(|[from, to]| if from == to { number(from) } else { span([from, to].map(number)) });
        let rates = [
            ("PCH", pch),
            ("Vapnik", facts.shrinkage_vapnik.map(number)),
            ("Talagrand", facts.shrinkage_talagrand.map(number)),
        ];
        let rates: Vec<String> =
            rates.into_iter().filter_map(|(name, rate)| Some(format!("{name} {}", rate?))).collect();
        lines.extend(
            (!rates.is_empty() && self.summary.is_none())
                .then(|| format!("Shrinkage rates ε, which are for large d: {}.", rates.join("; "))),
        );
        lines
    }

    /// Why predictions are missing, each reason once.
    fn reason_lines(&self) -> Vec<String> {
        let mut by_reason: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        for (field, reason) in self
            .levels
            .iter()
            .flat_map(|at| &at.predictions.reasons)
            .filter(|reason| self.summary.is_none() || reason.0 != "bundle_size")
        {
            let fields = by_reason.entry(reason).or_default();
            fields.extend((!fields.contains(&field.as_str())).then_some(field.as_str()));
        }
        let refined = self
            .levels
            .iter()
            .find_map(|at| at.predictions.refined_by.as_ref())
            .map(|by| format!("The refined column is the {by}."));
        let by_integral = self
            .levels
            .iter()
            .any(|at| at.predictions.ln_pch.is_none() && at.predictions.ln_pch_integral.is_some())
            .then(|| "The PCH column is from the integral.".into());
        refined
            .into_iter()
            .chain(by_reason.into_iter().map(|(reason, fields)| format!("{}: {reason}.", fields.join(", "))))
            .chain(by_integral)
            .collect()
    }

    /// The best of a loss matrix's candidates, with their band.
    fn candidate_table(&self) -> Option<Block> {
        let mut best: Vec<_> = self.candidates.iter().collect();
        best.sort_by(|a, b| a.mean_loss.total_cmp(&b.mean_loss));
        let rows = best.iter().take(10).map(|best| {
            [
                Some(best.name.replace(char::is_control, " ")),
                Some(number(best.mean_loss)),
                Some(number(best.sigma)),
                best.band.map(|band| format!("± {}", number(band))),
            ]
        });
        (!best.is_empty()).then(|| table(["best candidates", "mean loss", "σ", "95% band, for all at once"], rows))
    }

    pub(crate) fn blocks(&self) -> Vec<Block> {
        let mut blocks = vec![Block::Heading(format!("{}; {}", self.title(), self.question.describe()))];
        if let (Some(execution), Some(summary)) = (&self.execution, &self.summary) {
            let sampler = if self.levels.iter().any(|at| at.importance) { "importance-sampled " } else { "" };
            let devices = execution.devices.join(" and ");
            blocks.push(Block::Text(format!(
                "{} {sampler}trials in {} s on {devices}, seed {}.",
                summary.trials,
                number(execution.seconds),
                self.seed
            )));
            blocks.push(Block::Text(self.method(execution)));
        }
        blocks.push(self.main_table());
        blocks.extend((self.summary.is_none() || self.rows.is_some()).then(|| self.theory_table()));
        blocks.extend(self.levels.iter().filter_map(|at| self.clump_table(at)).chain(self.candidate_table()));
        let lines = self.summary.iter().flat_map(|summary| self.summary_lines(summary));
        blocks.extend(lines.chain(self.fact_lines()).chain(self.reason_lines()).map(Block::Text));
        blocks
    }
}

impl Record {
    /// What keeps this from being the whole result, if anything.
    pub(crate) fn status(&self) -> Vec<Block> {
        let shard = self.shard.map(|shard| format!("This is shard {shard} alone; `clumpsim merge` joins the shards."));
        let unfinished = (!self.complete).then(|| "The run is unfinished; the same command resumes it.".into());
        shard.into_iter().chain(unfinished).map(Block::Text).collect()
    }
}

impl Present for Record {
    fn finding(&self) -> String {
        let sentence = |case: &CaseRecord| {
            let has_hits = |at: &&LevelRecord| at.simulated.as_ref().is_some_and(|found| found.effective_hits >= 10.0);
            let at = case.levels.iter().rfind(has_hits).or(case.levels.first())?;
            let gap =
                at.epsilon.map_or(format!("b = {}", level(at.level)), |epsilon| format!("ε = {}", number(epsilon)));
            let compared = at.ln_ratio().map_or(String::new(), |ln| {
                format!(", {} times what the Poisson clumping heuristic predicts", from_ln(ln))
            });
            let subject = if self.cases.len() > 1 {
                format!("In the last of {} cases", self.cases.len())
            } else {
                "For this model".into()
            };
            let interval = at
                .simulated
                .as_ref()
                .filter(|found| found.hits > 0)
                .map(|found| format!(" (95% interval {})", interval(found)));
            let probability = at.probability(case.is_lower_bound())? + &interval.unwrap_or_default();
            Some(format!(
                "{subject} ({}; {}), training error strays from true error by more than {gap} with probability {probability}{compared}.",
                case.title(),
                case.question.describe()
            ))
        };
        self.cases.iter().rev().find_map(sentence).unwrap_or("No trials have been run.".into())
    }

    fn blocks(&self) -> Vec<Block> {
        self.cases.iter().flat_map(CaseRecord::blocks).chain(self.status()).collect()
    }
}
