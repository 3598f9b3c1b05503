//! Each field that Google's discovery document calls writable is modelled, or left out for a reason.

use std::collections::{BTreeSet, HashMap};

use super::ALL;
use crate::model::schema::FieldSchema;

type Table = HashMap<String, HashMap<String, String>>;

/// A top-level field can still be set in `extraFields`.
const LEFT_OUT: &[(&str, &str)] = &[
    (
        "Google has deprecated it",
        "CompletionConfig.filterPiiSuggestionsUsingDlp ControlBoostAction.boost DataConnector.identityRefreshInterval
        DocumentProcessingConfigParsingConfigOcrParsingConfig.enhancedDocumentElements
        WidgetConfig.allowPublicAccess WidgetConfig.allowlistedDomains WidgetConfig.contentSearchSpec
        WidgetConfig.dataStoreUiConfigs WidgetConfig.defaultSearchRequestOrderBy WidgetConfig.enableAutocomplete
        WidgetConfig.enableConversationalSearch WidgetConfig.enableQualityFeedback WidgetConfig.enableSafeSearch
        WidgetConfig.enableSearchAsYouType WidgetConfig.enableSnippetResultSummary WidgetConfig.enableSummarization
        WidgetConfig.enableWebApp WidgetConfig.facetField WidgetConfig.fieldsUiComponentsMap
        WidgetConfig.resultDisplayType",
    ),
    (
        "it repeats another field as JSON text, in which no secret could be hidden",
        "ActionConfig.jsonActionParams DataConnector.jsonParams DataConnectorEndUserConfig.jsonAuthParams
        DataConnectorFederatedConfig.jsonAuthParams DataConnectorSourceEntity.jsonParams DestinationConfig.jsonParams",
    ),
    (
        "deop, Google or another kind sets it",
        "DataConnector.createEuaSaas DataConnector.metadata DataConnector.removeParamKeys
        DataConnectorEndUserConfig.tenant DataConnectorSourceEntity.startingSchema DocumentProcessingConfig.name
        IdentityScheduleConfig.nextSyncTime Schema.structSchema WidgetConfig.solutionType",
    ),
    (
        "it belongs to a product that deop doesn't cover: healthcare, Infobot, similar items or Google's own agents",
        "Agent.managedAgentDefinition DataConnectorSourceEntity.healthcareFhirConfig DataStore.healthcareFhirConfig
        DataStore.isInfobotFaqDataStore Engine.similarDocumentsConfig",
    ),
    (
        "it chooses what Google bills or whom it alerts, which belongs with the account",
        "DataConnector.alertPolicyConfigs DataStore.configurableBillingApproach Engine.configurableBillingApproach
        LicenseConfig.alertPolicyResourceConfig WidgetConfigUiSettings.searchAddonSpec",
    ),
    (
        "no recording or report shows how it is masked or read back",
        "ActionConfig.customerManagedScopes ActionConfig.userDefinedScopesMapping
        AuthorizationServerSideOAuth2.privateNetworkConfig BAPConfig.toolspecOverride DataConnector.authProvider
        DataConnector.cliConfig DataConnector.connectorSourceId DataConnector.hybridIngestionDisabled
        DataConnector.realtimeSyncConfig DataStore.federatedSearchConfig Engine.agentGatewaySetting
        Engine.connectorTenantInfo Engine.featurePolicies Engine.globalFeatureToggleState
        ServingConfig.answerGenerationSpec ServingConfig.customFineTuningSpec ServingConfig.embeddingConfig
        ServingConfig.genericConfig ServingConfig.guidedSearchSpec WidgetConfigUiSettings.sourceAdminDisplayNameEnabled",
    ),
];

fn missing(table: &Table, message: &str, schemas: &[&FieldSchema], found: &mut BTreeSet<String>) {
    for (field, r#type) in table
        .get(message)
        .into_iter()
        .flatten()
        .filter(|(_, it)| !it.starts_with("output:"))
    {
        let members: Vec<_> = schemas
            .iter()
            .filter_map(|schema| schema.properties.get(field))
            .collect();
        if members.is_empty() {
            found.insert(format!("{message}.{field}"));
            continue;
        }
        let inner: Vec<_> = members
            .iter()
            .map(|it| it.items.as_deref().or(it.values.as_deref()).unwrap_or(it))
            .collect();
        missing(
            table,
            r#type.trim_start_matches(['[', ']', '{', '}']),
            &inner,
            found,
        );
    }
}

#[test]
fn every_writable_field_is_modelled_or_left_out_for_a_reason() {
    let table: Table = serde_json::from_str(include_str!("../../emulator/discovery.json")).unwrap();
    let message_of = |name: &'static str| {
        if name.ends_with("Engine") && name != "ReasoningEngine" {
            "Engine"
        } else {
            name
        }
    };
    let mut found = BTreeSet::new();
    for kind in ALL.iter() {
        let message = message_of(kind.name);
        let alike: Vec<_> = ALL
            .iter()
            .filter(|it| message_of(it.name) == message)
            .map(|it| it.spec())
            .collect();
        missing(&table, message, &alike, &mut found);
    }
    for kind in ALL.iter() {
        found.retain(|place| {
            place.split_once('.').is_none_or(|(message, field)| {
                message != message_of(kind.name) || !kind.sets_itself(field)
            })
        });
    }
    let listed = LEFT_OUT
        .iter()
        .flat_map(|(_, fields)| fields.split_whitespace())
        .map(String::from);
    let listed: BTreeSet<_> = listed.collect();
    let unlisted = Vec::from_iter(found.difference(&listed));
    assert!(
        unlisted.is_empty(),
        "Google has these fields; add each to its kind, or to LEFT_OUT with a reason: {unlisted:?}"
    );
    let outdated = Vec::from_iter(listed.difference(&found));
    assert!(
        outdated.is_empty(),
        "These are modelled now, or Google lacks them; take them out of LEFT_OUT: {outdated:?}"
    );
}
