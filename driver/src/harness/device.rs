//! Arguments that stay on the GPU between calls.

use stencil_runtime::{Arg, DeviceField, Scalar, Table};

use super::arguments::Value;
use super::{Arguments, Result};

/// A copy of [`Arguments`] in device memory.
pub(crate) struct DeviceArguments(Vec<DeviceValue>);

enum DeviceValue {
    Field(DeviceField),
    Table(Table),
    Scalar(Scalar),
}

impl DeviceArguments {
    /// Copies the fields to the current device. Tables follow at the first call.
    pub fn upload(arguments: &Arguments) -> Result<Self> {
        let upload = |value: &Value| {
            Ok(match value {
                Value::Field { field, .. } => DeviceValue::Field(DeviceField::upload(field)?),
                Value::Table(table) => DeviceValue::Table(table.clone()),
                Value::Scalar(value) => DeviceValue::Scalar(*value),
            })
        };
        arguments.values.iter().map(upload).collect::<Result<_>>().map(Self)
    }

    /// What a call takes.
    pub fn args(&mut self) -> Vec<Arg<'_>> {
        let args = self.0.iter_mut().map(|value| match value {
            DeviceValue::Field(field) => field.view_mut().into(),
            DeviceValue::Table(table) => Arg::Table(table),
            DeviceValue::Scalar(value) => Arg::Scalar(*value),
        });
        args.collect()
    }
}
