//! Running means that do not lose their variance to cancellation.

use serde::{Deserialize, Serialize};

/// A measured value with its standard error.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Estimate {
    /// The estimate.
    pub value: f64,
    /// Its standard error.
    pub std_error: f64,
}

impl Estimate {
    /// The 95% interval.
    pub fn interval(&self) -> [f64; 2] {
        [-1.0, 1.0].map(|sign| self.value + sign * crate::math::normal::Z95 * self.std_error)
    }

    pub(crate) fn times(self, factor: f64) -> Self {
        Self { value: self.value * factor, std_error: self.std_error * factor.abs() }
    }
}

/// Welford's mean and variance.
#[derive(Clone, Copy, Debug, Default)]
pub struct Moments {
    count: f64,
    mean: f64,
    squares: f64,
}

impl Moments {
    pub fn add(&mut self, value: f64) {
        let step = value - self.mean;
        self.count += 1.0;
        self.mean += step / self.count;
        self.squares += step * (value - self.mean);
    }

    /// As if zeros had been added until there are `count` values.
    pub fn padded(self, count: f64) -> Self {
        let mean = self.mean * self.count / count;
        Self { count, mean, squares: self.squares + self.mean * mean * (count - self.count) }
    }

    pub fn rescale(&mut self, factor: f64) {
        self.mean *= factor;
        self.squares *= factor * factor;
    }

    pub fn mean(&self) -> f64 {
        self.mean
    }

    pub fn deviation(&self) -> f64 {
        (self.squares / (self.count - 1.0).max(1.0)).sqrt()
    }

    pub fn estimate(&self) -> Estimate {
        Estimate { value: self.mean, std_error: self.deviation() / self.count.max(1.0).sqrt() }
    }

    /// Kish's effective number of values, (Σx)²/Σx².
    pub fn effective_count(&self) -> f64 {
        let square = self.count * self.mean * self.mean;
        if square > 0.0 { self.count * square / (self.squares + square) } else { 0.0 }
    }
}

/// Σ weight · value / Σ weight, with the delta method's standard error.
#[derive(Clone, Copy, Debug, Default)]
pub struct WeightedMean {
    /// The first value, which the sums are taken about.
    origin: Option<f64>,
    /// Σw and Σwx.
    linear: [f64; 2],
    /// Σw², Σw²x and Σw²x².
    squared: [f64; 3],
}

impl WeightedMean {
    pub fn add(&mut self, value: f64, weight: f64) {
        let offset = value - *self.origin.get_or_insert(value);
        let ([total, sum], [squares, by_offset, by_square]) = (self.linear, self.squared);
        self.linear = [total + weight, sum + weight * offset];
        self.squared =
            [squares + weight * weight, by_offset + weight * weight * offset, by_square + (weight * offset).powi(2)];
    }

    pub fn rescale(&mut self, factor: f64) {
        (self.linear, self.squared) =
            (self.linear.map(|sum| sum * factor), self.squared.map(|sum| sum * factor * factor));
    }

    pub fn estimate(&self) -> Option<Estimate> {
        let ([total, sum], [squares, by_offset, by_square]) = (self.linear, self.squared);
        let mean = sum / total;
        let std_error = (by_square - 2.0 * mean * by_offset + mean * mean * squares).max(0.0).sqrt() / total;
        Some(Estimate { value: self.origin? + mean, std_error })
            .filter(|estimate| (estimate.value + std_error).is_finite())
    }
}
