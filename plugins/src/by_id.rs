//! Tables indexed by the ids of names or tracks, which count up from 0.

/// A value for each id, made on first use.
pub(crate) struct ById<T>(Vec<T>);

impl<T> Default for ById<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Default> ById<T> {
    /// The value for `id`, which the context must have given out.
    #[inline]
    pub(crate) fn at(&mut self, id: u32) -> &mut T {
        let index = id as usize;
        if index >= self.0.len() {
            self.0.resize_with(index + 1, T::default);
        }
        &mut self.0[index]
    }

    /// The values so far, in order of id.
    pub(crate) fn values(&mut self) -> &mut [T] {
        &mut self.0
    }
}
