//! Takes out of a value what an older revision does not know.
//!
//! A block that the client could not read becomes text, so the model still learns of it. `_meta` always
//! stays: it is meant to be ignored by those who do not know it.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::mem;

use crate::model::*;
use crate::{Json, Object};

pub(crate) trait Downgrade {
    fn downgrade(&mut self, version: &Version);
}

/// `field if Feature` drops a field that came with that feature, and `field` alone descends into it.
macro_rules! fields {
    ($($type:ident { $($optional:ident if $feature:ident,)* $(..$nested:ident,)* })*) => {$(
        impl Downgrade for $type {
            fn downgrade(&mut self, _version: &Version) {
                $(if !_version.has(Feature::$feature) {
                    self.$optional = None;
                })*
                $(self.$nested.downgrade(_version);)*
            }
        }
    )*};
}

fields! {
    Annotations { last_modified if LastModified, }
    Capabilities { completions if Completions, extensions if Stateless, }
    CompleteResult {}
    GetPromptResult { ..messages, }
    Implementation { title if Titles, description if Icons, website_url if Icons, icons if Icons, }
    ListPromptsResult { ..prompts, }
    ListResourceTemplatesResult { ..templates, }
    ListResourcesResult { ..resources, }
    ListToolsResult { ..tools, }
    Object {}
    Progress { message if ProgressMessages, }
    Prompt { title if Titles, icons if Icons, ..arguments, }
    PromptArgument { title if Titles, }
    PromptMessage { ..content, }
    ReadResourceResult {}
    Resource { title if Titles, icons if Icons, ..annotations, }
    ResourceTemplate { title if Titles, icons if Icons, ..annotations, }
}

#[cfg(feature = "skills")]
fields! {
    GetSkillResult {}
    ListSkillsResult {}
}

impl<T: Downgrade> Downgrade for Vec<T> {
    fn downgrade(&mut self, version: &Version) {
        self.iter_mut().for_each(|item| item.downgrade(version));
    }
}

impl<T: Downgrade> Downgrade for Option<T> {
    fn downgrade(&mut self, version: &Version) {
        if let Some(item) = self {
            item.downgrade(version);
        }
    }
}

impl Downgrade for Tool {
    fn downgrade(&mut self, version: &Version) {
        let describes_object = |schema: &Json| {
            schema.to_object().is_some_and(|schema| schema.get("type") == Some(&Json::literal("\"object\"")))
        };
        // Every revision requires one.
        self.input_schema = Some(self.input_schema().clone());
        self.output_schema.take_if(|schema| !knows_structure(version, || describes_object(schema)));
        self.annotations.take_if(|_| !version.has(Feature::ToolAnnotations));
        self.title.take_if(|_| !version.has(Feature::Titles));
        self.icons.take_if(|_| !version.has(Feature::Icons));
    }
}

impl Downgrade for CallToolResult {
    fn downgrade(&mut self, version: &Version) {
        // Before a link or a sound becomes text, which would not stand for the data.
        let has_text = self.content.iter().any(|block| block.as_text().is_some());
        self.content.downgrade(version);
        let is_unknown = |data: &mut Json| !knows_structure(version, || data.as_bytes().starts_with(b"{"));
        if let Some(data) = self.structured_content.take_if(is_unknown)
            && !has_text
        {
            self.content.push(data.as_text().into());
        }
    }
}

fn knows_structure(version: &Version, is_object: impl FnOnce() -> bool) -> bool {
    version.has(Feature::AnyStructuredContent) || version.has(Feature::StructuredContent) && is_object()
}

impl Downgrade for Content {
    fn downgrade(&mut self, version: &Version) {
        match self {
            Self::Audio(sound) if !version.has(Feature::Audio) => {
                *self = format!("[{} audio, which this client cannot receive]", sound.mime_type()).into();
            }
            Self::ResourceLink(link) if !version.has(Feature::ResourceLinks) => {
                *self = format!("Resource {}: {}", link.name(), link.uri()).into();
            }
            Self::ResourceLink(link) => link.downgrade(version),
            Self::Text(TextContent { annotations, .. })
            | Self::Image(MediaContent { annotations, .. })
            | Self::Audio(MediaContent { annotations, .. })
            | Self::Resource(EmbeddedResource { annotations, .. }) => annotations.downgrade(version),
            Self::ToolUse(_) | Self::ToolResult(_) | Self::Other(_) => {}
        }
    }
}

impl Downgrade for ElicitRequest {
    fn downgrade(&mut self, version: &Version) {
        let Some(schema) = self.requested_schema.as_ref().and_then(Json::to_object) else { return };
        if !version.has(Feature::RichChoices) {
            let fields = fields(self);
            let fields = fields
                .iter()
                .map(|(name, it)| (String::from(name), with_enum_names(it).unwrap_or_else(|| it.clone())));
            self.requested_schema = Some(schema.with("properties", fields.collect::<Object>()).into());
        }
    }
}

pub(super) fn fields(form: &ElicitRequest) -> Object {
    form.requested_schema().and_then(|schema| schema.to_object()?.read("properties")).unwrap_or_default()
}

/// Rewrites a choice with titles in the form that came before `oneOf`.
fn with_enum_names(field: &Json) -> Option<Json> {
    let mut field = field.to_object()?;
    let choices: Vec<Object> = field.take("oneOf")?;
    let column = |name| choices.iter().map(|choice| choice.get(name).cloned()).collect::<Option<Vec<Json>>>();
    Some(field.with("enum", column("const")?).with("enumNames", column("title")?).into())
}

impl Downgrade for SamplingRequest {
    fn downgrade(&mut self, version: &Version) {
        if version.has(Feature::SamplingTools) {
            return;
        }
        // A message holds one block there, so several blocks become several messages.
        for message in mem::take(&mut self.messages) {
            for mut block in message.content().iter().cloned() {
                block.downgrade(version);
                self.messages.push(SamplingMessage::new(message.role().clone(), [block]));
            }
        }
    }
}
