//! The two macros that every model type is written with.

use crate::base::ObjectWriter;

/// A type that is written as a JSON object.
pub(crate) trait Record {
    /// Writes the members whose names pass `keep`, for callers that add or withhold some.
    fn write_members(&self, object: &mut ObjectWriter<'_>, keep: &dyn Fn(&str) -> bool);
}

/// Declares a struct with private fields that keeps the members it does not know.
///
/// A field reads `getter / setter: [Type] = "wireName"`. The setter may be left out, and a field
/// marked `by hand` gets no accessors at all.
macro_rules! record {
    ($(
        $(#[$doc:meta])*
        pub struct $name:ident {
            $($(#[$field_doc:meta])* $field:ident $(/ $setter:ident)?: [$($type:tt)+] = $key:literal $(by $hand:ident)?,)*
        }
    )+) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq)]
        pub struct $name {
            $(pub(crate) $field: $($type)+,)*
            pub(crate) extra: $crate::Object,
        }

        impl $name {
            $($crate::model::record!(@accessors $($hand)? [$(#[$field_doc])*] $field [$($setter)?] $($type)+);)*

            /// The `_meta` member.
            pub fn meta(&self) -> Option<$crate::Object> {
                self.extra.read("_meta")
            }

            /// The members that have no accessor of their own, `_meta` among them. One leaves when a later
            /// release gives it an accessor.
            pub fn extra(&self) -> &$crate::Object {
                &self.extra
            }

            /// Adds a member that has no builder of its own, such as `_meta`. One of that name is replaced whole.
            #[must_use]
            pub fn with_extra(
                mut self,
                name: impl Into<alloc::borrow::Cow<'static, str>>,
                value: impl Into<$crate::Json>,
            ) -> Self {
                self.extra.insert(name, value);
                self
            }
        }

        impl From<$crate::Object> for $name {
            #[allow(unused_mut, reason = "a record may have no fields yet")]
            fn from(mut extra: $crate::Object) -> Self {
                Self { $($field: extra.take($key).unwrap_or_default(),)* extra }
            }
        }

        impl $crate::model::Record for $name {
            fn write_members(&self, object: &mut $crate::base::ObjectWriter<'_>, keep: &dyn Fn(&str) -> bool) {
                $(if keep($key) {
                    object.member($key, &self.$field);
                })*
                object.extend(&self.extra, |name| {
                    keep(name) $(&& (name != $key || $crate::base::ToJson::is_absent(&self.$field)))*
                });
            }
        }

        impl $crate::base::FromJson for $name {
            fn from_json(json: &$crate::Json) -> Option<Self> {
                json.to_object().map(Self::from)
            }

            fn list_from_json(json: &$crate::Json) -> Option<alloc::vec::Vec<Self>> {
                Some(json.to_objects().into_iter().map(Self::from).collect())
            }
        }

        impl $crate::base::ToJson for $name {
            fn write(&self, out: &mut alloc::vec::Vec<u8>) {
                $crate::base::ObjectWriter::write(out, |object| {
                    $crate::model::Record::write_members(self, object, &|_| true)
                });
            }
        }

        $crate::model::record!(@serde $name);
    )+};

    (@serde $name:ident) => {
        impl From<$name> for $crate::Json {
            fn from(value: $name) -> Self {
                Self::of(&value)
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                $crate::Json::of(self).serialize(serializer)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                $crate::base::FromJson::from_json(&$crate::Json::deserialize(deserializer)?)
                    .ok_or_else(|| serde::de::Error::custom(concat!("expected an MCP ", stringify!($name))))
            }
        }
    };

    (@accessors hand $($rest:tt)*) => {};
    (@accessors $doc:tt $field:ident $setter:tt String) => {
        $crate::model::record!(@get $doc $field -> &str, |value| value);
        $crate::model::record!(@set $setter $field(impl Into<String>), |value| value.into());
    };
    (@accessors $doc:tt $field:ident $setter:tt Option<String>) => {
        $crate::model::record!(@get $doc $field -> Option<&str>, |value| value.as_deref());
        $crate::model::record!(@set $setter $field(impl Into<String>), |value| Some(value.into()));
    };
    (@accessors $doc:tt $field:ident $setter:tt Option<Json>) => {
        $crate::model::record!(@get $doc $field -> Option<&Json>, |value| value.as_ref());
        $crate::model::record!(@set $setter $field(impl Into<Json>), |value| Some(value.into()));
    };
    (@accessors $doc:tt $field:ident $setter:tt Vec<$item:ident>) => {
        $crate::model::record!(@get $doc $field -> &[$item], |value| value);
        $crate::model::record!(@set $setter $field(impl IntoIterator<Item = impl Into<$item>>), |value| {
            value.into_iter().map(Into::into).collect()
        });
    };
    (@accessors $doc:tt $field:ident $setter:tt Option<Vec<$item:ident>>) => {
        $crate::model::record!(@get $doc $field -> &[$item], |value| value.as_deref().unwrap_or_default());
        $crate::model::record!(@set $setter $field(impl IntoIterator<Item = impl Into<$item>>), |value| {
            Some(value.into_iter().map(Into::into).collect())
        });
    };
    (@accessors $doc:tt $field:ident $setter:tt Option<bool>) => { $crate::model::record!(@copy $doc $field $setter bool); };
    (@accessors $doc:tt $field:ident $setter:tt Option<u64>) => { $crate::model::record!(@copy $doc $field $setter u64); };
    (@accessors $doc:tt $field:ident $setter:tt Option<f64>) => { $crate::model::record!(@copy $doc $field $setter f64); };
    (@accessors $doc:tt $field:ident $setter:tt Option<$type:ident>) => {
        $crate::model::record!(@get $doc $field -> Option<&$type>, |value| value.as_ref());
        $crate::model::record!(@set $setter $field($type), |value| Some(value));
    };
    (@accessors $doc:tt $field:ident $setter:tt $type:ident) => {
        $crate::model::record!(@get $doc $field -> &$type, |value| value);
        $crate::model::record!(@set $setter $field(impl Into<$type>), |value| value.into());
    };

    (@copy $doc:tt $field:ident $setter:tt $type:ident) => {
        $crate::model::record!(@get $doc $field -> Option<$type>, |value| *value);
        $crate::model::record!(@set $setter $field($type), |value| Some(value));
    };
    (@get [$($doc:tt)*] $field:ident -> $view:ty, |$value:ident| $body:expr) => {
        $($doc)*
        pub fn $field(&self) -> $view {
            let $value = &self.$field;
            $body
        }
    };
    (@set [] $($rest:tt)*) => {};
    (@set [$setter:ident] $field:ident($type:ty), |$value:ident| $body:expr) => {
        #[doc = concat!("Sets [`", stringify!($field), "`](Self::", stringify!($field), "), replacing all that it held.")]
        #[must_use]
        pub fn $setter(mut self, $value: $type) -> Self {
            self.$field = $body;
            self
        }
    };
}

/// Declares an enum of strings that keeps the values it does not know.
macro_rules! open_enum {
    ($(#[$doc:meta])* pub enum $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $text:literal,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$variant_doc])* $variant,)+
            /// A value that this release does not know. A later one may, so go by [`as_str`](Self::as_str).
            #[non_exhaustive]
            Other(alloc::string::String),
        }

        impl $name {
            /// The value on the wire.
            pub fn as_str(&self) -> &str {
                match self {
                    $(Self::$variant => $text,)+
                    Self::Other(text) => text,
                }
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                match text {
                    $($text => Self::$variant,)+
                    other => Self::Other(other.into()),
                }
            }
        }

        impl core::fmt::Display for $name {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl $crate::base::FromJson for $name {
            fn from_json(json: &$crate::Json) -> Option<Self> {
                json.to_str().map(|text| Self::from(&*text))
            }
        }

        impl $crate::base::ToJson for $name {
            fn write(&self, out: &mut alloc::vec::Vec<u8>) {
                self.as_str().write(out);
            }
        }

        $crate::model::record!(@serde $name);
    };
}

pub(crate) use {open_enum, record};
