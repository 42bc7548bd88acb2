//! The `[model.*]` and `[data]` tables of a config, and the models that they make.

use super::many::Many;
use crate::error::{Result, refuse};
use crate::model::{Activation, Classifier, Losses, Model, Net, Shape};
use crate::table::{self, ColumnRef, Decimal, Request, Table};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// `predict` goes further than a simulation does.
const MOST_DIM: usize = 100_000;
const LARGEST_WEIGHT: f64 = 1e4;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ModelConfig {
    Perceptron(PerceptronConfig),
    Orthant(BoxesConfig),
    Rectangle(BoxesConfig),
    Unit(NetConfig<f64>),
    Hidden(NetConfig<Vec<f64>>),
    Losses(DataConfig),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PerceptronConfig {
    dim: Option<Many<usize>>,
    #[serde(default)]
    noise: f64,
    bias: Option<bool>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BoxesConfig {
    dim: Many<usize>,
}

/// A unit's `teacher` is a list of weights, and a hidden layer's a list of units.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NetConfig<T> {
    #[serde(default)]
    activation: Activation,
    teacher: Option<Vec<T>>,
    teacher_outputs: Option<Vec<f64>>,
    units: Option<usize>,
    #[serde(default)]
    noise: f64,
    #[serde(rename = "box", default = "usual_box")]
    range: [f64; 2],
    bias: Option<bool>,
}

fn usual_box() -> [f64; 2] {
    [-3.0, 3.0]
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DataConfig {
    file: PathBuf,
    label: Option<ColumnRef>,
    columns: Option<Many<ColumnRef>>,
    ignore: Option<Many<ColumnRef>>,
    header: Option<bool>,
    decimal: Option<Decimal>,
}

/// A config's models, each with text that differs wherever the models do.
#[derive(Default)]
pub struct Built {
    pub models: Vec<(Model, String)>,
    pub notes: Vec<String>,
}

fn digest<T: bytemuck::Pod + Sync>(values: &[T]) -> String {
    let parts: Vec<_> =
        values.par_chunks(1 << 20).map(|part| Sha256::digest(bytemuck::cast_slice::<T, u8>(part))).collect();
    format!("{:x?}", &Sha256::digest(parts.concat())[..])
}

fn listed(names: &[String]) -> String {
    names
        .iter()
        .take(6)
        .map(|name| format!("{name:?}"))
        .chain((names.len() > 6).then(|| "…".into()))
        .collect::<Vec<String>>()
        .join(", ")
}

/// Fails on a matrix that still has a spreadsheet's trimmings, which would pass for losses.
fn check_losses(table: &Table<f32>, picked: bool) -> Result<()> {
    let (names, rows) = (&table.names, table.values.len() / table.names.len());
    let at = |row: usize, column: usize| table.origins[column] + f64::from(table.values[row * names.len() + column]);
    let counts_up =
        |&column: &usize| !picked && rows > 4 && (0..rows).all(|row| at(row, column) == at(0, column) + row as f64);
    if let Some(column) = (0..names.len()).find(counts_up) {
        refuse!(
            "column {:?} of `file` numbers the rows; list it in `ignore`, or name the losses in `columns`",
            names[column]
        );
    }
    let is_total = |column: usize| {
        let (last, (sum, most)) = (
            at(rows - 1, column),
            (0..rows - 1).fold((0.0, 0.0), |(sum, most), row| (sum + at(row, column), at(row, column).max(most))),
        );
        last > most && (last - sum).abs() <= 1e-3 * last
    };
    if rows > 4 && (0..names.len()).all(is_total) {
        refuse!("the last row of `file` is the sum of the others; delete it");
    }
    let mut seen = std::collections::HashSet::new();
    if let Some(name) = names.iter().find(|name| !seen.insert(*name)) {
        refuse!("two columns of `file` are named {name:?}; give each its own name, in one header row");
    }
    Ok(())
}

impl DataConfig {
    fn read<T: table::Value + Default>(&self, folder: &Path, classes: bool) -> Result<Table<T>> {
        let request = Request {
            label: self.label.as_ref(),
            classes,
            columns: self.columns.as_ref().map(|columns| &columns.0[..]),
            ignore: self.ignore.as_ref().map_or(&[], |ignored| &ignored.0),
            header: self.header,
            decimal: self.decimal,
        };
        let path = folder.join(&self.file);
        if !path.exists() {
            refuse!("`file` names {}, which does not exist", path.display());
        }
        table::read(&path, &request)
    }

    /// Makes a model from the inputs by column and the rest of the table.
    fn model(
        &self,
        folder: &Path,
        classes: bool,
        make: impl FnOnce(Vec<Vec<f64>>, &mut Table<f64>) -> Result<Net>,
    ) -> Result<Built> {
        if self.label.is_none() {
            refuse!("[data] needs a `label`: the name of the column to predict from `file`");
        }
        let mut table: Table<f64> = self.read(folder, classes)?;
        let (values, width) = (std::mem::take(&mut table.values), table.names.len());
        let (inputs, hashed) = (
            (0..width).map(|column| values[column..].iter().step_by(width).copied().collect()).collect(),
            digest(&values),
        );
        drop(values);
        let net = make(inputs, &mut table)?;
        table.notes.push(format!(
            "read {} rows from {}, with {width} inputs: {}",
            table.labels.len(),
            self.file.display(),
            listed(&table.names)
        ));
        let identity = format!("{:?} {:?} {hashed} {}", net.shape, net.space, digest(&table.labels));
        Ok(Built { models: vec![(Model::Net(Arc::new(net)), identity)], notes: table.notes })
    }

    fn losses(&self, folder: &Path) -> Result<Built> {
        if self.label.is_some() {
            refuse!("a loss matrix has no `label`; list columns that are not losses in `ignore`");
        }
        let table = self.read(folder, false)?;
        check_losses(&table, self.columns.is_some())?;
        let Table { names, values, origins, mut notes, .. } = table;
        notes.push(format!(
            "read {} examples from {}, with {} candidates: {}",
            values.len() / names.len(),
            self.file.display(),
            names.len(),
            listed(&names)
        ));
        let identity = format!("{names:?} {origins:?} {}", digest(&values));
        Ok(Built {
            models: vec![(Model::Losses(Arc::new(Losses::with_origins(names, values, origins))), identity)],
            notes,
        })
    }
}

fn classifiers(dims: &Many<usize>, make: impl Fn(usize) -> Classifier) -> Result<Built> {
    if dims.0.iter().any(|dim| !(1..=MOST_DIM).contains(dim)) {
        refuse!("`dim` must be from 1 to {MOST_DIM}");
    }
    Ok(Built {
        models: dims.0.iter().map(|&dim| (Model::Classifier(make(dim)), format!("{:?}", make(dim)))).collect(),
        ..Built::default()
    })
}

impl<T> NetConfig<T> {
    /// `teacher` is its units' weights.
    fn build(
        &self,
        teacher: Option<Vec<Vec<f64>>>,
        layered: bool,
        data: Option<&DataConfig>,
        folder: &Path,
    ) -> Result<Built> {
        let in_range = |value: &f64| value.abs() <= LARGEST_WEIGHT;
        if !self.range.iter().all(in_range) || self.range[1] - self.range[0] < 1e-6 {
            refuse!("`box` must be a lower and then a higher number, within ±{LARGEST_WEIGHT}");
        }
        if !(0.0..=LARGEST_WEIGHT).contains(&self.noise) {
            refuse!("`noise` is a standard deviation, from 0 to {LARGEST_WEIGHT}");
        }
        if !layered && (self.units.is_some() || self.teacher_outputs.is_some()) {
            refuse!("`units` and `teacher_outputs` belong to [model.hidden]");
        }
        let teacher = match (teacher, data) {
            (Some(teacher), None) if self.bias.is_none() => teacher,
            (Some(_), None) => refuse!("`bias` goes with [data]; simulated inputs have none"),
            (None, None) => refuse!("the net needs a `teacher`, or a [data] table to take its labels from"),
            (None, Some(data)) if self.noise == 0.0 && self.teacher_outputs.is_none() => {
                return self.on_table(layered, data, folder);
            }
            _ => refuse!(
                "with [data] the labels come from the table, so leave out `teacher`, `teacher_outputs` and `noise`"
            ),
        };
        let inputs = teacher.first().map_or(0, Vec::len);
        let outputs =
            self.teacher_outputs.clone().unwrap_or_else(|| vec![1.0; if layered { teacher.len() } else { 0 }]);
        if inputs == 0 || teacher.iter().any(|unit| unit.len() != inputs || !unit.iter().all(in_range)) {
            refuse!("each unit of `teacher` needs one weight for every input, within ±{LARGEST_WEIGHT}");
        }
        if layered && (outputs.len() != teacher.len() || !outputs.iter().all(in_range)) {
            refuse!(
                "`teacher_outputs` needs one weight for each of the teacher's {} units, within ±{LARGEST_WEIGHT}",
                teacher.len()
            );
        }
        let shape = Shape { activation: self.activation, inputs, units: self.units.unwrap_or(teacher.len()), layered };
        let identity = format!("{shape:?} {:?} {teacher:?} {outputs:?} {:?}", self.range, self.noise);
        let net = Net::with_teacher(shape, self.range, [teacher.concat(), outputs].concat(), self.noise)?;
        Ok(Built { models: vec![(Model::Net(Arc::new(net)), identity)], ..Built::default() })
    }

    fn on_table(&self, layered: bool, data: &DataConfig, folder: &Path) -> Result<Built> {
        if layered && self.units.is_none() {
            refuse!("[model.hidden] on a table needs `units`");
        }
        data.model(folder, false, |inputs, table| {
            if let Some(last) = table.classes.iter().max() {
                let low = if matches!(self.activation, Activation::Tanh | Activation::Erf) { -1.0 } else { 0.0 };
                table
                    .labels
                    .iter_mut()
                    .for_each(|label| *label = if table.classes[*label as usize] == *last { 1.0 } else { low });
                table.notes.push(format!("took the label {last:?} as 1, and the other as {low}"));
            }
            Net::on_table(self.activation, self.units, self.range, inputs, &table.labels, self.bias.unwrap_or(true))
        })
    }
}

impl ModelConfig {
    pub fn build(&self, data: Option<&DataConfig>, folder: &Path) -> Result<Built> {
        match (self, data) {
            (Self::Perceptron(PerceptronConfig { dim: None, noise: 0.0, bias }), Some(data)) => {
                data.model(folder, true, |inputs, table| {
                    Net::perceptron_on_table(
                        inputs,
                        &table.labels.iter().map(|&class| class == 0.0).collect::<Vec<bool>>(),
                        bias.unwrap_or(true),
                    )
                })
            }
            (Self::Perceptron(_), Some(_)) => {
                refuse!("with [data] the table gives the inputs and labels, so leave out `dim` and `noise`")
            }
            (Self::Perceptron(PerceptronConfig { bias: Some(true), .. }), None) => {
                refuse!("`bias` goes with [data]; symmetric inputs have none")
            }
            (Self::Perceptron(PerceptronConfig { dim: None, .. }), None) => {
                refuse!("[model.perceptron] needs `dim`, or a [data] table")
            }
            (Self::Perceptron(PerceptronConfig { dim: Some(dims), noise, .. }), None) => {
                if !(0.0..0.5).contains(noise) {
                    refuse!("`noise` is the chance of a flipped label, from 0 to below 0.5");
                }
                classifiers(dims, |dim| Classifier::perceptron(dim, *noise))
            }
            (Self::Unit(unit), _) => unit.build(unit.teacher.clone().map(|weights| vec![weights]), false, data, folder),
            (Self::Hidden(hidden), _) => hidden.build(hidden.teacher.clone(), true, data, folder),
            (_, Some(_)) => refuse!("[data] goes with a perceptron, a unit or a hidden layer"),
            (Self::Orthant(boxes), None) => classifiers(&boxes.dim, Classifier::orthant),
            (Self::Rectangle(boxes), None) => classifiers(&boxes.dim, Classifier::rectangle),
            (Self::Losses(losses), None) => losses.losses(folder),
        }
    }
}
