//! Prompts, and completion of their arguments and of templates' variables.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::future::ready;

use serde::de::DeserializeOwned;

use super::outputs::IntoMessages;
use super::{Context, HandlerId, PromptOutput, Router, strings};
use crate::Object;
use crate::model::names::method;
use crate::model::{CompleteRequest, CompleteResult, Completion, Prompt};
use crate::server::{Failure, Outcome};

/// The most values of one completion (2026-07-28, Completion, "Completion Results").
const MAX_COMPLETIONS: usize = 100;

impl Router {
    /// Adds a prompt with the arguments that you declare; `typed_prompt` derives them. The handler gets them as the
    /// fields of `A`, which may be strings, numbers, booleans or plain enums.
    #[track_caller]
    pub fn prompt<A, R, M>(
        mut self,
        prompt: Prompt,
        handler: impl Fn(A, Context) -> R + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned,
        R: Outcome<M, Value: PromptOutput>,
    {
        let required = prompt.arguments().iter().filter(|argument| argument.required() == Some(true));
        let required: Vec<String> = required.map(|argument| argument.name().into()).collect();
        let arguments = move |cx: &Context| {
            let given = cx.request().raw_arguments().to_object().unwrap_or_default();
            match required.iter().find(|name| !given.has(name)) {
                Some(name) => Err(cx.request().bad_arguments(&format!("missing field `{name}`"))),
                None => strings::decode(cx.request().raw_arguments())
                    .map_err(|why| cx.request().bad_arguments(&why)),
            }
        };
        let id = self.add(arguments, handler, |output, _| Ok(output.into_result()));
        let name = String::from(prompt.name());
        match self.prompts.insert(&name, prompt, id) {
            Some(first) => self.with_clash(&format!("the prompt {name:?}"), first, id),
            None => self.offer::<Prompt>(),
        }
    }

    /// Serves the prompts that were not added, such as those of [`list_prompts`](Self::list_prompts). The
    /// handler gets the name.
    #[track_caller]
    pub fn other_prompts<R, M>(
        mut self,
        handler: impl Fn(String, Context) -> R + Send + Sync + 'static,
    ) -> Self
    where
        R: Outcome<M, Value: PromptOutput>,
    {
        let name = |cx: &Context| Ok(cx.request().name().into_owned());
        let id = self.add(name, handler, |output, _| Ok(output.into_result()));
        match self.prompts.others.replace(id) {
            Some(first) => self.with_clash("other_prompts", first, id),
            None => self.offer::<Prompt>(),
        }
    }

    /// Suggests values for the arguments of prompts and templates, best first. The first 100 are sent.
    #[track_caller]
    pub fn completion<R, M>(
        mut self,
        handler: impl Fn(CompleteRequest, Context) -> R + Send + Sync + 'static,
    ) -> Self
    where
        R: Outcome<M, Value = Vec<String>>,
    {
        let request = |cx: &Context| match cx.request().params() {
            params if is_completion(params) => Ok(params.clone().into()),
            _ => Err(Failure::invalid_params(
                "completion needs a ref, and an argument with a name and a value",
            )),
        };
        let id = self.add(request, handler, |values, _| {
            let completion = Completion::default()
                .with_total(values.len() as u64)
                .with_has_more(values.len() > MAX_COMPLETIONS);
            Ok(CompleteResult::default()
                .with_completion(completion.with_values(values.into_iter().take(MAX_COMPLETIONS))))
        });
        self.serve(method::COMPLETE.into(), id)
    }

    /// Declares completion for a mounted router's sake, with no suggestions for anything else.
    pub(super) fn offer_completion(mut self) -> Self {
        let id = self.add(|_| Ok(()), |(), _| ready(Ok(())), |(), _| Ok(CompleteResult::default()));
        self.serve_by_default(method::COMPLETE, id)
    }

    /// The handler that takes a prompt which was not added.
    pub(super) fn other_prompts_handler(&self) -> Option<HandlerId> {
        self.methods.get(method::GET_PROMPT).copied().or(self.prompts.others)
    }
}

fn is_completion(params: &Object) -> bool {
    let has =
        |object, text| params.read::<Object>(object).is_some_and(|it| it.read::<String>(text).is_some());
    has("ref", "type")
        && (has("ref", "name") || has("ref", "uri"))
        && has("argument", "name")
        && has("argument", "value")
}
