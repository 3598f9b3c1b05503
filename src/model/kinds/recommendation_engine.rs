//! The RecommendationEngine kind.

use super::parts::*;

pub fn kind() -> Kind {
    let definition =
        define::<Spec>("RecommendationEngine", "recommendationengines").with::<EngineFields>();
    engine(definition, "SOLUTION_TYPE_RECOMMENDATION")
}

/// A recommendations app. It takes one data store.
#[derive(JsonSchema)]
struct Spec {
    /// For the vertical MEDIA: what is recommended, and to what end.
    media_recommendation_engine_config: Option<MediaConfig>,
}

#[derive(JsonSchema)]
struct MediaConfig {
    /// The model, such as recommended-for-you or most-popular-items.
    #[schemars(transform = field().never_cleared())]
    r#type: Option<String>,
    /// What it aims for, such as ctr or cvr.
    #[schemars(transform = field().server_filled())]
    optimization_objective: Option<String>,
    /// For cvr: what counts as watched.
    optimization_objective_config: Option<Objective>,
    /// Google's default, TRAINING, is billed.
    #[schemars(transform = field().server_filled())]
    training_state: Option<TrainingState>,
    /// Settings of the model.
    #[schemars(transform = field().merge(Merge::Whole))]
    engine_features_config: Option<Features>,
}

#[derive(JsonSchema)]
struct Objective {
    /// watch-percentage or watch-time.
    target_field: Option<String>,
    /// The threshold.
    target_field_value_float: Option<f32>,
}

#[derive(JsonSchema)]
struct Features {
    /// For most-popular-items.
    most_popular_config: Option<MostPopular>,
    /// For recommended-for-you.
    recommended_for_you_config: Option<RecommendedForYou>,
}

#[derive(JsonSchema)]
struct MostPopular {
    /// How many days back popularity is measured.
    #[schemars(transform = field().min(1))]
    time_window_days: Option<i64>,
}

#[derive(JsonSchema)]
struct RecommendedForYou {
    /// The event that it is asked with, such as view-home-page.
    context_event_type: Option<String>,
}

wire_enum!(TrainingState: PAUSED TRAINING);
