//! A value for each arm of a trial.

#[derive(Debug, Clone, Copy, Default, PartialEq, serde::Serialize, schemars::JsonSchema)]
pub struct Arms<T> {
    pub baseline: T,
    pub skill: T,
}

impl<T> Arms<T> {
    pub fn map<U>(self, mut convert: impl FnMut(T) -> U) -> Arms<U> {
        Arms { baseline: convert(self.baseline), skill: convert(self.skill) }
    }
}
