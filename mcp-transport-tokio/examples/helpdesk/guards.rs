//! Middleware: one that refuses requests, one that asks first, and one that changes them.

use mcp_transport_tokio::Object;
use mcp_transport_tokio::server::{AnyReply, Context, Failure, FormAnswer, Middleware, Next};

/// Refuses callers without this scope. Around a mounted router, that also keeps its items out of their lists.
pub struct Requires(pub &'static str);

impl Middleware for Requires {
    async fn handle(&self, cx: Context, next: Next) -> Result<AnyReply, Failure> {
        if !cx.principal().is_some_and(|caller| caller.has_scope(self.0)) {
            return Err(Failure::refused(format!("this is for {} only", self.0)));
        }
        next.run(cx).await
    }
}

pub async fn confirm_destructive_tools(cx: Context, next: Next) -> Result<AnyReply, Failure> {
    let tool =
        cx.tool().filter(|tool| tool.annotations().and_then(|hints| hints.destructive()) == Some(true));
    if let Some(tool) = tool {
        let question = format!("{}? This cannot be undone.", tool.title().unwrap_or(tool.name()));
        if cx.elicit_form("confirm", question)? != FormAnswer::Accepted(()) {
            return Err("the user did not confirm".into());
        }
    }
    next.run(cx).await
}

/// Customers paste their card numbers into tickets. No handler gets to see one, so none is stored.
pub async fn mask_card_numbers(cx: Context, next: Next) -> Result<AnyReply, Failure> {
    let Some(arguments) = cx.request().params().get("arguments").and_then(|json| json.to_object()) else {
        return next.run(cx).await;
    };
    let masked = arguments.iter().map(|(name, value)| match value.to_str() {
        Some(text) => (name.to_owned(), mask(&text).into()),
        None => (name.to_owned(), value.clone()),
    });
    let masked: Object = masked.collect();
    next.run(cx.with_arguments(masked)).await
}

fn mask(text: &str) -> String {
    let is_card = |word: &str| word.bytes().filter(u8::is_ascii_digit).count() >= 13;
    text.split(' ').map(|word| if is_card(word) { "[card]" } else { word }).collect::<Vec<_>>().join(" ")
}
