//! What the unit tests share.

use crate::backend::{Backend, BackendChoice};
use crate::kernel::classifier::{ClassifierJob, Scoring};
use crate::model::Classifier;
use crate::question::Question;
use crate::rng::Key;

include!("../tests/suite/adapter.rs");

pub fn classifier_job(model: Classifier, samples: usize, question: &Question) -> ClassifierJob {
    let (key, scoring) = (Key::new(1, "test"), Scoring::new(question, samples));
    ClassifierJob { model, table: None, samples, chunk: 1 << 20, key, scoring, levels: vec![1.0], tilted: false }
}
