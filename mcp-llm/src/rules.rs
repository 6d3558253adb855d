//! What each vendor's API takes. The conversion reads this table, and knows no vendor by name.

use crate::Api;

#[derive(Debug, PartialEq)]
pub(crate) struct Rules {
    pub(crate) vendor: &'static str,
    pub(crate) names_start_with_letter: bool,
    /// Whether the keys of properties have to match `[a-zA-Z0-9_.-]{1,64}`.
    pub(crate) restricts_keys: bool,
    /// Whether every keyword has to have the form that draft 2020-12 gives it.
    pub(crate) checks_draft: bool,
    /// The only keywords of plain mode, if it does not take all.
    pub(crate) keywords: Option<&'static [&'static str]>,
    pub(crate) strict: Option<StrictRules>,
}

#[derive(Debug, PartialEq)]
pub(crate) struct StrictRules {
    /// Whether a property may stay optional. Otherwise the model writes null to leave it out.
    pub(crate) has_optional: bool,
    /// Whether references are used. Without them a schema cannot be recursive.
    pub(crate) has_references: bool,
    /// Whether there are bounds on numbers and on the length of arrays. `minItems` of 0 or 1 is always there.
    pub(crate) has_bounds: bool,
    /// Whether a pattern may have backreferences, word boundaries and large counts.
    pub(crate) has_complex_patterns: bool,
    pub(crate) formats: &'static [&'static str],
    /// What all the strict tools of a request may use together.
    pub(crate) budget: Option<Cost>,
}

/// What strict tools use of a request's budget.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Cost {
    pub(crate) tools: usize,
    pub(crate) unions: usize,
    pub(crate) optional: usize,
}

static OPENAI: Rules = Rules {
    vendor: "OpenAI",
    names_start_with_letter: false,
    restricts_keys: false,
    checks_draft: false,
    keywords: None,
    strict: Some(StrictRules {
        has_optional: false,
        has_references: true,
        has_bounds: true,
        has_complex_patterns: true,
        formats: &["date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"],
        budget: None,
    }),
};

static ANTHROPIC: Rules = Rules {
    vendor: "Anthropic",
    names_start_with_letter: false,
    restricts_keys: true,
    checks_draft: true,
    keywords: None,
    strict: Some(StrictRules {
        has_optional: true,
        // The API takes them, but does not say how often a shared definition counts against the budget.
        has_references: false,
        has_bounds: false,
        has_complex_patterns: false,
        formats: &[
            "date-time",
            "time",
            "date",
            "duration",
            "email",
            "hostname",
            "uri",
            "ipv4",
            "ipv6",
            "uuid",
        ],
        budget: Some(Cost { tools: 20, unions: 16, optional: 24 }),
    }),
};

static GEMINI: Rules = Rules {
    vendor: "Gemini",
    names_start_with_letter: true,
    restricts_keys: false,
    checks_draft: true,
    keywords: Some(&[
        "$defs",
        "$ref",
        "type",
        "format",
        "title",
        "description",
        "enum",
        "items",
        "prefixItems",
        "minItems",
        "maxItems",
        "minimum",
        "maximum",
        "anyOf",
        "properties",
        "additionalProperties",
        "required",
    ]),
    strict: None,
};

impl Api {
    pub(crate) fn rules(self) -> &'static Rules {
        match self {
            Self::Chat | Self::Responses => &OPENAI,
            Self::Anthropic => &ANTHROPIC,
            Self::Gemini => &GEMINI,
        }
    }

    /// The most tools in a request.
    pub(crate) fn max_tools(self) -> usize {
        match self {
            Self::Chat => 128,
            Self::Gemini => 512,
            Self::Responses | Self::Anthropic => usize::MAX,
        }
    }
}

impl Rules {
    pub(crate) fn budget(&self) -> Option<Cost> {
        self.strict.as_ref()?.budget
    }
}

impl Cost {
    /// What is left of this budget after `cost`, if that fits.
    pub(crate) fn minus(self, cost: Self) -> Option<Self> {
        Some(Self {
            tools: self.tools.checked_sub(cost.tools)?,
            unions: self.unions.checked_sub(cost.unions)?,
            optional: self.optional.checked_sub(cost.optional)?,
        })
    }
}
