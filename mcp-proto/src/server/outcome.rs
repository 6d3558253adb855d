use super::Failure;

/// A `Result`, or a future of one: what a plain or an async handler returns.
///
/// The compiler infers `Marker`, which only tells the two apart.
pub trait Outcome<Marker, E = Failure>:
    sealed::Sealed<Marker, <Self as Outcome<Marker, E>>::Value, E> + Send + 'static
{
    /// What a success holds.
    type Value;
}

impl<T: Send + 'static, E: Send + 'static> Outcome<sealed::Plain, E> for Result<T, E> {
    type Value = T;
}

impl<E, F: sealed::FutureResult<E> + Send + 'static> Outcome<sealed::Async, E> for F {
    type Value = F::Value;
}

mod sealed {
    use core::future::ready;

    pub trait Sealed<Marker, T, E> {
        const IS_PLAIN: bool;

        fn into_async(self) -> impl Future<Output = Result<T, E>> + Send + 'static;
    }

    #[derive(Debug)]
    pub enum Plain {}

    #[derive(Debug)]
    pub enum Async {}

    impl<T: Send + 'static, E: Send + 'static> Sealed<Plain, T, E> for Result<T, E> {
        const IS_PLAIN: bool = true;

        fn into_async(self) -> impl Future<Output = Self> + Send + 'static {
            ready(self)
        }
    }

    impl<E, F: FutureResult<E> + Send + 'static> Sealed<Async, F::Value, E> for F {
        const IS_PLAIN: bool = false;

        fn into_async(self) -> impl Future<Output = Result<F::Value, E>> + Send + 'static {
            self
        }
    }

    /// The compiler takes whatever is no `Result<_, E>` for a future, so this is the bound that a wrong type fails.
    /// `Send` is left out of it, as the compiler's own message for that names the value to blame.
    #[diagnostic::on_unimplemented(
        message = "a handler must return `Result<_, {E}>`, or a future of one",
        label = "this handler returns `{Self}`",
        note = "convert an error with `?`, or write `Err(error.into())`",
        note = "wrap a bare value in `Ok(…)`"
    )]
    pub trait FutureResult<E>: Future<Output = Result<Self::Value, E>> {
        type Value;
    }

    #[diagnostic::do_not_recommend]
    impl<T, E, F: Future<Output = Result<T, E>>> FutureResult<E> for F {
        type Value = T;
    }
}
