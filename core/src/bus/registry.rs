//! The plugins that are linked into this program.

use super::schema;
use crate::{Descriptor, Error, Result};

#[doc(hidden)]
pub struct Registration(pub fn() -> Descriptor);

inventory::collect!(Registration);

/// Makes a [`Definition`](crate::Definition) known to the [`Registry`] of any program that links this crate.
#[macro_export]
macro_rules! register {
    ($plugin:ty) => {
        $crate::inventory::submit!($crate::Registration($crate::Descriptor::of::<$plugin>));
    };
}

/// The registered plugins, sorted by name.
#[derive(Clone)]
pub struct Registry(Vec<Descriptor>);

impl Registry {
    /// Every plugin that is linked into this program.
    pub fn linked() -> Self {
        let mut all: Vec<_> = inventory::iter::<Registration>().map(|entry| entry.0()).collect();
        all.sort_by(|a, b| a.name.cmp(&b.name));
        Self(all)
    }

    /// Adds a plugin of the host's own.
    #[doc(hidden)]
    pub fn add(&mut self, plugin: Descriptor) {
        self.0.insert(self.0.partition_point(|other| other.name < plugin.name), plugin);
    }

    /// The plugins, sorted by name.
    pub fn iter(&self) -> impl Iterator<Item = &Descriptor> {
        self.0.iter()
    }

    /// The plugin with this name. The error gives the nearest name.
    pub fn get(&self, name: &str) -> Result<&Descriptor> {
        self.iter().find(|plugin| plugin.name == name).ok_or_else(|| {
            let hint = schema::did_you_mean(name, self.iter().map(|plugin| plugin.name.as_str()));
            Error::new(format!("unknown plugin `{name}`{hint}"))
        })
    }
}
