//! The traced functions, as values.

#![expect(non_camel_case_types, reason = "the names are OpenCL's")]

use std::ffi::CStr;
use std::sync::LazyLock;

use clscope_core::recording::format::record;
use clscope_core::{Meaning, ObjectKind, Role};

use super::signature::{Access, Count, Extent, Parameter, Region, Signature, Touch, pointee_bytes};
use super::table::with_functions;
use super::types::*;

/// What a function's hook is good for, and so when its calls must go there.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// Only the call itself.
    Call,
    /// The call, and what it says about the order of commands.
    Ordering,
    /// A command, which counts towards a window of enqueues.
    Enqueue,
    /// Collecting commands, which goes on after the capture until none is left.
    Wait,
    /// Knowing the program's objects and callbacks, which cannot pause.
    Upkeep,
    /// Hiding that we have turned profiling on, which must go on even after a panic.
    Hiding,
}

macro_rules! meaning {
    () => {
        Meaning::of(Role::OTHER)
    };
    ($role:ident) => {
        Meaning::of(Role::$role)
    };
    ($role:ident $object:ident) => {
        Meaning::on(Role::$role, ObjectKind::$object)
    };
}

macro_rules! access {
    ($type:ty;) => {
        Access::Opaque
    };
    ($type:ty; text) => {
        Access::Text
    };
    ($type:ty; properties) => {
        Access::Properties
    };
    ($type:ty; retained) => {
        Access::Retained
    };
    ($type:ty; released) => {
        Access::Released
    };
    ($type:ty; loads $($region:tt)+) => {
        Access::Touches(Touch::Loads, region!($($region)+))
    };
    ($type:ty; stores $($region:tt)+) => {
        Access::Touches(Touch::Stores, region!($($region)+))
    };
    ($type:ty; maps $($region:tt)+) => {
        Access::Touches(Touch::Maps, region!($($region)+))
    };
    ($type:ty; reads $count:tt) => {
        Access::Reads(extent!($type, $count))
    };
    ($type:ty; makes $count:tt) => {
        Access::Makes(extent!($type, $count))
    };
    ($type:ty; frees $count:tt) => {
        Access::Frees(extent!($type, $count))
    };
    ($type:ty; writes $count:tt) => {
        Access::Writes(extent!($type, $count))
    };
    ($type:ty; writes $count:tt $used:ident) => {
        Access::WritesPart { room: extent!($type, $count), used: Position::$used as usize }
    };
}

macro_rules! region {
    (rectangle $($names:ident)+) => {
        region!(@with Rectangle { origin region row_pitch slice_pitch } $($names)+)
    };
    (pixels $($names:ident)+) => {
        region!(@with Pixels { origin region } $($names)+)
    };
    (packed_pixels $($names:ident)+) => {
        region!(@with PackedPixels { offset region } $($names)+)
    };
    (host_pixels $($names:ident)+) => {
        region!(@with HostPixels { region row_pitch slice_pitch } $($names)+)
    };
    ($size:ident) => {
        Region::Bytes { offset: None, size: Position::$size as usize }
    };
    ($offset:ident $size:ident) => {
        Region::Bytes { offset: Some(Position::$offset as usize), size: Position::$size as usize }
    };
    (@with $variant:ident { $($member:ident)+ } $($name:ident)+) => {
        Region::$variant { $($member: Position::$name as usize),+ }
    };
}

macro_rules! extent {
    ($type:ty, $count:literal) => {
        Extent { count: Count::Fixed($count), item_bytes: pointee_bytes::<$type>() }
    };
    ($type:ty, $count:ident) => {
        Extent { count: Count::Parameter(Position::$count as usize), item_bytes: pointee_bytes::<$type>() }
    };
}

macro_rules! declare_functions {
    (dispatch { $($dispatch:tt)* } extensions { $($extensions:tt)* }) => {
        declare_functions!($($dispatch)* $($extensions)*);
    };

    ($(
        $(#[$purpose:ident])?
        $name:ident($($arg:ident: $type:ty $(= $access:ident $(($($count:tt),+))?)?),* $(; $errcode:ident)?) -> $result:ty
        $(as $role:ident $(($object:ident))?)? $([$($swapped:ident),+])? $(=> $handler:ident($($detail:tt)*))?;
    )*) => {
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub enum Function { $($name),* }

        pub const ALL: &[Function] = &[$(Function::$name),*];
        pub const COUNT: usize = ALL.len();
        pub const NAMES: [&CStr; COUNT] = [$(match CStr::from_bytes_with_nul(concat!(stringify!($name), "\0").as_bytes()) {
            Ok(name) => name,
            Err(_) => panic!(),
        }),*];

        pub static MEANINGS: [Meaning; COUNT] = [$(meaning!($($role $($object)?)?)),*];

        static DECLARED_PURPOSES: [&[Purpose]; COUNT] = [$(&[$(Purpose::$purpose)?]),*];

        static HAS_HANDLER: [bool; COUNT] = [$(!stringify!($($handler)?).is_empty()),*];

        static SIGNATURES: [Signature; COUNT] = [$({
            #[allow(dead_code, reason = "only some parameters are the size of another")]
            enum Position { $($arg),* }
            Signature {
                parameters: &[$(Parameter {
                    name: stringify!($arg),
                    kind: stringify!($type),
                    access: access!($type; $($access $($($count)+)?)?),
                }),*],
                result: stringify!($result),
            }
        }),*];
    };
}

with_functions!(declare_functions);

impl Function {
    pub fn name(self) -> &'static CStr {
        NAMES[self as usize]
    }

    /// Its operation in records.
    #[inline(always)]
    pub fn op(self) -> u16 {
        record::FIRST_CALL + self as u16
    }

    pub fn meaning(self) -> Meaning {
        MEANINGS[self as usize]
    }

    pub fn signature(self) -> &'static Signature {
        &SIGNATURES[self as usize]
    }

    pub fn purpose(self) -> Purpose {
        static PURPOSES: LazyLock<[Purpose; COUNT]> =
            LazyLock::new(|| std::array::from_fn(|index| ALL[index].find_purpose()));
        PURPOSES[self as usize]
    }

    fn find_purpose(self) -> Purpose {
        if let [declared] = DECLARED_PURPOSES[self as usize] {
            return *declared;
        }
        let Meaning { role, object } = self.meaning();
        match role {
            _ if role.enqueues() && self.signature().makes_through_parameter() => Purpose::Enqueue,
            Role::WAIT | Role::POLL | Role::FLUSH => Purpose::Wait,
            Role::MARK | Role::SIGNAL => Purpose::Ordering,
            Role::CREATE if object == ObjectKind::EVENT => Purpose::Ordering,
            _ => Purpose::Call,
        }
    }

    /// Whether the record of a successful call tells nothing but its times, so that counting it may do.
    pub fn is_countable(self) -> bool {
        self.purpose() == Purpose::Call
            && !HAS_HANDLER[self as usize]
            && matches!(self.meaning().role, Role::OTHER | Role::RETAIN | Role::RELEASE)
            && self.signature().result == "cl_int"
    }

    /// The sort of object that the function's result is, if that is a new one.
    pub fn returns_new(self) -> Option<ObjectKind> {
        let Meaning { role, object } = self.meaning();
        let makes = matches!(role, Role::CREATE | Role::BUILD) && object != ObjectKind::NONE;
        (makes && !self.signature().makes_through_parameter()).then_some(object)
    }

    /// Whether the function makes, retains or releases objects.
    pub fn concerns_lifetimes(self) -> bool {
        self.meaning().object != ObjectKind::NONE || self.signature().makes_through_parameter()
    }

    /// Whether the function makes a program, or takes one first.
    pub fn concerns_program(self) -> bool {
        let first = self.signature().parameters.first();
        self.meaning().object == ObjectKind::PROGRAM || first.is_some_and(|first| first.kind == "cl_program")
    }

    pub fn sets_argument(self) -> bool {
        use Function::*;
        matches!(
            self,
            clSetKernelArg
                | clSetKernelArgSVMPointer
                | clSetKernelArgSVMPointerARM
                | clSetKernelArgMemPointerINTEL
                | clSetKernelArgDevicePointerEXT
        )
    }

    pub fn makes_kernels(self) -> bool {
        self.meaning() == Meaning::on(Role::CREATE, ObjectKind::KERNEL)
    }

    /// Whether the function has a bearing on what is known of kernels' arguments.
    pub fn concerns_arguments(self) -> bool {
        self.sets_argument() || self.makes_kernels() || self.returns_new().is_some_and(ObjectKind::is_memory)
    }

    pub fn named(name: &CStr) -> Option<Self> {
        ALL.iter().copied().find(|function| function.name() == name)
    }
}
