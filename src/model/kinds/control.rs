//! The Control kind.

use super::parts::*;

pub fn kind() -> Kind {
    let definition = define::<Spec>("Control", "controls").with::<EngineOrDataStore>();
    let address = Address::new(&[Parent::Engine, Parent::DataStore], "controls");
    let methods = Methods::standard(Some("controlId"));
    Kind {
        used_by: &["servingConfigs"],
        is_detached_first: true,
        is_listed_whole: true,
        output_only: &["associatedServingConfigIds"],
        ..Kind::new(definition, address, methods, Holds::Settings)
    }
}

fn strength() -> FieldAttributes {
    field().min(-1).max(1)
}

/// The time must be written as Google returns it, or the two would never compare equal.
fn time() -> FieldAttributes {
    field().max(20).pattern(
        "^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}Z$",
        "a time in UTC, such as 2027-01-31T00:00:00Z",
    )
}

/// A rule that changes search results. It has no effect until a ServingConfig lists it. Its kind of action is fixed
/// once created.
#[derive(JsonSchema)]
#[schemars(transform = field().exactly_one_of(&["boostAction", "filterAction", "redirectAction", "synonymsAction", "onewaySynonymsAction", "promoteAction"]))]
struct Spec {
    display_name: Option<DisplayName<128>>,
    /// The kind of app. If left out, it is created with SOLUTION_TYPE_SEARCH. Fixed once created.
    #[schemars(transform = solution_type())]
    solution_type: Option<SolutionType>,
    /// Where it applies. If left out, it is created with SEARCH_USE_CASE_SEARCH. Google may refuse a change.
    #[schemars(transform = field().max(1).may_be_fixed().never_cleared().on_create(vec!["SEARCH_USE_CASE_SEARCH"]))]
    use_cases: Option<Vec<UseCase>>,
    /// When it applies. Left out, always.
    #[schemars(transform = field().max(1))]
    conditions: Option<Vec<Condition>>,
    /// Moves some results up or down.
    #[schemars(transform = field().deep_mask())]
    boost_action: Option<Boost>,
    /// Keeps only some results.
    #[schemars(transform = field().deep_mask())]
    filter_action: Option<Filter>,
    /// Sends the user to an address in place of results.
    #[schemars(transform = field().deep_mask())]
    redirect_action: Option<Redirect>,
    /// Treats some terms as the same.
    #[schemars(transform = field().deep_mask())]
    synonyms_action: Option<Synonyms>,
    /// Lets some terms stand for others, but not the reverse.
    #[schemars(transform = field().deep_mask())]
    oneway_synonyms_action: Option<OnewaySynonyms>,
    /// Shows a link above the results.
    #[schemars(transform = field().leaf_mask())]
    promote_action: Option<Promote>,
}

#[derive(JsonSchema)]
#[schemars(transform = field().at_most_one_of(&["queryTerms", "queryRegex"]))]
struct Condition {
    /// Terms of which the query must hold one. A synonyms control takes none.
    #[schemars(transform = field().max(10))]
    query_terms: Option<Vec<QueryTerm>>,
    /// A regular expression that the whole query must match.
    query_regex: Option<String>,
    /// Periods in which it applies.
    #[schemars(transform = field().max(10))]
    active_time_range: Option<Vec<TimeRange>>,
}

#[derive(JsonSchema)]
struct QueryTerm {
    /// The term, in lower case.
    value: NonEmptyString,
    /// The query must be exactly this.
    full_match: Option<bool>,
}

#[derive(JsonSchema)]
struct TimeRange {
    /// Its start.
    #[schemars(transform = time())]
    start_time: Option<String>,
    /// Its end, which must be in the future.
    #[schemars(transform = time())]
    end_time: Option<String>,
}

#[derive(JsonSchema)]
struct ActionTarget {
    /// The resource name of the data store that it acts on. Fixed once created.
    #[schemars(transform = full_name("collections/ID/dataStores/ID").immutable())]
    data_store: String,
    #[schemars(transform = field().refers("dataStore", &["DataStore"], Gives::Name))]
    data_store_ref: Option<ObjectReference>,
}

#[derive(JsonSchema)]
#[schemars(transform = field().at_most_one_of(&["fixedBoost", "interpolationBoostSpec"]))]
struct Boost {
    #[schemars(flatten)]
    target: ActionTarget,
    /// Which documents are boosted.
    filter: NonEmptyString,
    /// The strength, from -1 to 1. Below 0 it moves them down.
    #[schemars(transform = strength())]
    fixed_boost: Option<f32>,
    /// A strength that follows a field's value.
    #[schemars(transform = field().merge(Merge::Whole))]
    interpolation_boost_spec: Option<Interpolation>,
}

#[derive(JsonSchema)]
struct Interpolation {
    /// The field.
    field_name: Option<String>,
    /// Whether it is a number or a date.
    attribute_type: Option<AttributeType>,
    /// How the points are joined.
    interpolation_type: Option<InterpolationType>,
    /// The points of the curve.
    control_points: Option<Vec<ControlPoint>>,
}

#[derive(JsonSchema)]
struct ControlPoint {
    /// A number, or an age such as 7D.
    attribute_value: Option<String>,
    /// The strength there, from -1 to 1.
    #[schemars(transform = strength())]
    boost_amount: Option<f32>,
}

#[derive(JsonSchema)]
struct Filter {
    #[schemars(flatten)]
    target: ActionTarget,
    /// Which documents are kept.
    filter: NonEmptyString,
}

#[derive(JsonSchema)]
struct Redirect {
    /// The address.
    #[schemars(transform = field().min(1).max(2000))]
    redirect_uri: String,
}

#[derive(JsonSchema)]
struct Synonyms {
    /// The terms.
    #[schemars(transform = field().min(2).max(100))]
    synonyms: Vec<String>,
}

#[derive(JsonSchema)]
struct OnewaySynonyms {
    /// The terms in a query.
    #[schemars(transform = field().min(1).max(100))]
    terms: Vec<String>,
    /// What is searched for as well.
    #[schemars(transform = field().min(1).max(100))]
    synonyms: Vec<String>,
}

#[derive(JsonSchema)]
struct Promote {
    #[schemars(flatten)]
    target: ActionTarget,
    /// The link.
    search_link_promotion: Promotion,
}

#[derive(JsonSchema)]
struct Promotion {
    /// Its title.
    #[schemars(transform = field().min(1).max(160))]
    title: String,
    /// The text under it.
    #[schemars(transform = field().max(200))]
    description: Option<String>,
    /// Its address, for a website search.
    uri: Option<String>,
    /// The resource name of a document, in place of an address.
    document: Option<String>,
    /// The address of its picture.
    image_uri: Option<String>,
    /// For a basic website search: shows it with every serving config.
    enabled: Option<bool>,
}

wire_enum!(UseCase: SEARCH_USE_CASE_SEARCH SEARCH_USE_CASE_BROWSE);
wire_enum!(AttributeType: NUMERICAL FRESHNESS);
wire_enum!(InterpolationType: LINEAR);
