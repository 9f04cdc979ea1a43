//! A map that forgets.

use foldhash::HashMap;

/// Values by id. It keeps at least the last `KEPT` that were put in, and at most twice as many.
pub struct Recent<T, const KEPT: usize> {
    newer: HashMap<u64, T>,
    older: HashMap<u64, T>,
}

impl<T, const KEPT: usize> Default for Recent<T, KEPT> {
    fn default() -> Self {
        Self { newer: HashMap::default(), older: HashMap::default() }
    }
}

impl<T, const KEPT: usize> Recent<T, KEPT> {
    pub fn insert(&mut self, id: u64, value: T) {
        if self.newer.len() == KEPT {
            std::mem::swap(&mut self.newer, &mut self.older);
            self.newer.clear();
        }
        if id != 0 {
            self.newer.insert(id, value);
        }
    }

    pub fn get(&self, id: u64) -> Option<&T> {
        self.newer.get(&id).or_else(|| self.older.get(&id))
    }

    pub fn remove(&mut self, id: u64) -> Option<T> {
        self.newer.remove(&id).or_else(|| self.older.remove(&id))
    }
}
