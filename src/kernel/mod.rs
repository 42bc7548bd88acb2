//! What a back end is asked, and what it returns. Everything here is plain data or is shared by both back ends.

pub mod classifier;
pub mod field;
pub mod search;

/// A type that Rust and WGSL lay out alike.
pub trait ShaderType {
    fn name() -> String;

    /// The WGSL that declares it, if any is needed.
    fn declaration() -> String {
        String::new()
    }
}

macro_rules! shader_scalars {
    ($($scalar:ident)*) => {$(
        impl ShaderType for $scalar {
            fn name() -> String {
                stringify!($scalar).into()
            }
        }
    )*};
}
shader_scalars!(u32 i32 f32);

impl<T: ShaderType, const N: usize> ShaderType for [T; N] {
    fn name() -> String {
        format!("array<{}, {N}>", T::name())
    }
}

/// Declares a struct for Rust and for WGSL at once, so that the two cannot drift apart.
macro_rules! shader_struct {
    ($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident: $type:ty),* $(,)? }) => {
        $(#[$doc])*
        #[repr(C)]
        #[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
        pub struct $name { $($(#[$field_doc])* pub $field: $type),* }

        impl $crate::kernel::ShaderType for $name {
            fn name() -> String {
                stringify!($name).into()
            }

            fn declaration() -> String {
                let fields = [$(format!("{}: {}", stringify!($field), <$type as $crate::kernel::ShaderType>::name())),*];
                format!("struct {} {{ {} }}\n", stringify!($name), fields.join(", "))
            }
        }
    };
}
pub(crate) use shader_struct;

/// The score of a weight that is left out. WGSL has no infinity.
pub const NO_SCORE: f32 = -1e30;
