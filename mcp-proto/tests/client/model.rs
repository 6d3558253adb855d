//! The model's getters and builders stand for the members that the specification names.

use mcp_proto::model::*;
use mcp_proto::{Json, Object, json};
use serde_json::Value;

fn wire(value: impl serde::Serialize) -> Value {
    serde_json::to_string(&value).unwrap().parse().unwrap()
}

/// Each row reads `getter / builder(argument) = "member": JSON`. The getter must find that JSON in the member, and the
/// builder, if there is one, must put it there.
macro_rules! assert_members {
    ($($type:ty { $($getter:ident $(/ $builder:ident($argument:expr))? = $name:literal: $json:tt,)+ })+) => {$($({
        let (expected, place) = (json!($json), concat!(stringify!($type), ".", $name));
        let read: $type = Json::from(json!({ $name: $json })).decode().unwrap();
        assert_eq!(wire(read.$getter()), expected, "{place}");
        $(assert_eq!(wire(<$type>::default().$builder($argument))[$name], expected, "{place}");)?
    })+)+};
}

fn icons() -> [Icon; 1] {
    [Icon::new("a.png")]
}

fn important() -> Annotations {
    Annotations::default().with_priority(0.5)
}

#[test]
fn of_peers() {
    assert_members! {
        Implementation {
            title / with_title("T") = "title": "T",
            description / with_description("D") = "description": "D",
            website_url / with_website_url("https://a.test") = "websiteUrl": "https://a.test",
            icons / with_icons(icons()) = "icons": [{ "src": "a.png" }],
        }
        Icon {
            src = "src": "a.png",
            mime_type / with_mime_type("image/png") = "mimeType": "image/png",
            sizes / with_sizes(["48x48"]) = "sizes": ["48x48"],
            theme / with_theme("dark") = "theme": "dark",
        }
        Capabilities {
            resources / with_resources(Object::new().with("subscribe", true)) = "resources": { "subscribe": true },
            completions / with_completions(Object::new()) = "completions": {},
            extensions / with_extensions(Object::new().with("a/b", Object::new())) = "extensions": { "a/b": {} },
        }
        Root {
            name / with_name("work") = "name": "work",
        }
    }
}

#[test]
fn of_content() {
    assert_members! {
        Annotations {
            audience / with_audience([Role::User]) = "audience": ["user"],
            priority / with_priority(0.5) = "priority": 0.5,
            last_modified / with_last_modified("2026-01-02") = "lastModified": "2026-01-02",
        }
        TextContent {
            annotations / with_annotations(important()) = "annotations": { "priority": 0.5 },
        }
        MediaContent {
            annotations / with_annotations(important()) = "annotations": { "priority": 0.5 },
        }
        EmbeddedResource {
            annotations / with_annotations(important()) = "annotations": { "priority": 0.5 },
        }
        ToolUseContent {
            id = "id": "1",
            name = "name": "add",
            input = "input": { "a": 1 },
        }
        ToolResultContent {
            tool_use_id = "toolUseId": "1",
            content / with_content(["3"]) = "content": [{ "type": "text", "text": "3" }],
            structured_content / with_structured_content(json!([3])) = "structuredContent": [3],
            is_error / with_is_error(true) = "isError": true,
        }
    }
    let embedded = Content::resource(ResourceContents::from_text("a://b", "words"));
    assert_eq!(
        wire(&embedded),
        json!({ "type": "resource", "resource": { "uri": "a://b", "text": "words" } })
    );
    assert_eq!(CallToolResult::new([embedded.clone()]).into_content(), [embedded]);
}

#[test]
fn of_tools_prompts_and_resources() {
    assert_members! {
        Tool {
            icons / with_icons(icons()) = "icons": [{ "src": "a.png" }],
            output_schema / with_output_schema(json!({ "type": "object" })) = "outputSchema": { "type": "object" },
        }
        ToolAnnotations {
            title / with_title("T") = "title": "T",
        }
        Prompt {
            name / with_name("greet") = "name": "greet",
            title / with_title("T") = "title": "T",
            description / with_description("D") = "description": "D",
            icons / with_icons(icons()) = "icons": [{ "src": "a.png" }],
        }
        PromptArgument {
            title / with_title("T") = "title": "T",
            description / with_description("D") = "description": "D",
        }
        GetPromptResult {
            description / with_description("D") = "description": "D",
        }
        Resource {
            annotations / with_annotations(important()) = "annotations": { "priority": 0.5 },
            icons / with_icons(icons()) = "icons": [{ "src": "a.png" }],
        }
        ResourceTemplate {
            title / with_title("T") = "title": "T",
            description / with_description("D") = "description": "D",
            annotations / with_annotations(important()) = "annotations": { "priority": 0.5 },
            icons / with_icons(icons()) = "icons": [{ "src": "a.png" }],
        }
    }
}

#[test]
fn of_lists_and_their_caching() {
    macro_rules! assert_cache_hints {
        ($($type:ty),+) => {assert_members! {$($type {
            ttl_ms / with_ttl_ms(5) = "ttlMs": 5,
            cache_scope / with_cache_scope(CacheScope::Public) = "cacheScope": "public",
        })+}};
    }
    assert_cache_hints!(
        ListToolsResult,
        ListPromptsResult,
        ListResourcesResult,
        ListResourceTemplatesResult,
        ReadResourceResult
    );
    assert_members! {
        ListPromptsResult {
            prompts / with_prompts([Prompt::new("a")]) = "prompts": [{ "name": "a" }],
            next_cursor / with_next_cursor("2") = "nextCursor": "2",
        }
        ListResourcesResult {
            resources / with_resources([Resource::new("a://b", "b")]) = "resources": [{ "uri": "a://b", "name": "b" }],
            next_cursor / with_next_cursor("2") = "nextCursor": "2",
        }
        ListResourceTemplatesResult {
            templates / with_templates([ResourceTemplate::new("a://{b}", "b")])
                = "resourceTemplates": [{ "uriTemplate": "a://{b}", "name": "b" }],
            next_cursor / with_next_cursor("2") = "nextCursor": "2",
        }
    }
}

#[test]
fn of_sampling() {
    assert_members! {
        SamplingRequest {
            messages = "messages": [{ "role": "user", "content": { "type": "text", "text": "hi" } }],
            system_prompt / with_system_prompt("Be brief") = "systemPrompt": "Be brief",
            model_preferences / with_model_preferences(ModelPreferences::default()) = "modelPreferences": {},
            temperature / with_temperature(0.5) = "temperature": 0.5,
            stop_sequences / with_stop_sequences(["END"]) = "stopSequences": ["END"],
            tools = "tools": [{ "name": "add", "inputSchema": { "type": "object" } }],
            tool_choice = "toolChoice": { "mode": "auto" },
        }
        ModelPreferences {
            hints / with_hints([Object::new().with("name", "small")]) = "hints": [{ "name": "small" }],
            cost_priority / with_cost_priority(0.5) = "costPriority": 0.5,
            speed_priority / with_speed_priority(0.5) = "speedPriority": 0.5,
            intelligence_priority / with_intelligence_priority(0.5) = "intelligencePriority": 0.5,
        }
        SamplingResult {
            role = "role": "assistant",
            stop_reason / with_stop_reason("endTurn") = "stopReason": "endTurn",
        }
    }
}

#[test]
fn of_completion_and_tasks() {
    assert_members! {
        CompletionArgument {
            name = "name": "city",
        }
        Completion {
            total / with_total(9) = "total": 9,
            has_more / with_has_more(true) = "hasMore": true,
        }
        Task {
            created_at = "createdAt": "2026-01-02T03:04:05Z",
            last_updated_at = "lastUpdatedAt": "2026-01-02T03:04:06Z",
        }
    }
    let request =
        CompleteRequest::new(Reference::prompt("trip"), "city", "Pa").with_known_argument("country", "FR");
    assert_eq!(wire(&request)["context"], json!({ "arguments": { "country": "FR" } }));
    assert_eq!(wire(request.known_arguments()), json!({ "country": "FR" }));
}

#[cfg(feature = "skills")]
#[test]
fn of_skills() {
    assert_members! {
        ListSkillsResult {
            ttl_ms = "ttlMs": 5,
            cache_scope = "cacheScope": "public",
        }
        GetSkillResult {
            skill = "skill": { "uri": "skill://a/SKILL.md", "frontmatter": { "name": "a" }, "resources": "dynamic" },
            ttl_ms = "ttlMs": 5,
            cache_scope = "cacheScope": "public",
        }
    }
}

#[test]
fn a_member_without_a_getter_is_kept() {
    let tool: Tool = Json::from(json!({ "name": "add", "x-cost": 3 })).decode().unwrap();
    assert_eq!(wire(tool.extra()), json!({ "x-cost": 3 }));
}
