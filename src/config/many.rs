//! Lenient shapes of values that keep the parser's positions, which serde's untagged enums lose.

use serde::de::value::{F64Deserializer, I64Deserializer, SeqAccessDeserializer, StrDeserializer};
use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use std::marker::PhantomData;

/// One value, or a list of them.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Many<T>(pub Vec<T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Many<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct ManyVisitor<T>(PhantomData<T>);
        impl<'de, T: Deserialize<'de>> Visitor<'de> for ManyVisitor<T> {
            type Value = Vec<T>;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("one value or a list of them")
            }

            fn visit_i64<E: Error>(self, value: i64) -> Result<Vec<T>, E> {
                Ok(vec![T::deserialize(I64Deserializer::new(value))?])
            }

            fn visit_f64<E: Error>(self, value: f64) -> Result<Vec<T>, E> {
                Ok(vec![T::deserialize(F64Deserializer::new(value))?])
            }

            fn visit_str<E: Error>(self, value: &str) -> Result<Vec<T>, E> {
                Ok(vec![T::deserialize(StrDeserializer::new(value))?])
            }

            fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Vec<T>, A::Error> {
                let values = Vec::deserialize(SeqAccessDeserializer::new(list))?;
                if values.is_empty() { Err(Error::custom("the list is empty")) } else { Ok(values) }
            }
        }
        deserializer.deserialize_any(ManyVisitor(PhantomData)).map(Self)
    }
}

/// A count, which may be written as 1e6.
pub fn whole_number<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u64>, D::Error> {
    let value = f64::deserialize(deserializer)?;
    let is_count = value.fract() == 0.0 && (1.0..=1e12).contains(&value);
    if is_count {
        Ok(Some(value as u64))
    } else {
        Err(Error::custom(format!("{value} is not a whole number from 1 to 1e12")))
    }
}
