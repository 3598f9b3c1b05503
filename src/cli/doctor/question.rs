//! `deop doctor --ask`. Permissions don't tell whether an app answers this account, so only a question does.

use super::{Diagnosis, Grade};
use crate::cli::Failure;
use crate::cli::target::TargetArgs;
use crate::google::answers::{causes, conversation};
use crate::google::{Client, Error};
use crate::model::api::{Condition, Outcome};

const NAME: &str = "Question";

pub async fn check(
    google: &Client,
    target: &TargetArgs,
    question: &str,
) -> Result<Diagnosis, Failure> {
    let refused = |error: Error| Grade::Problem.of(NAME, Condition::from(error).message);
    if target.name().await?.collection() == "agents" {
        bail!(
            "--ask takes an assistant or an engine, as an agent can't be kept from acting; use deop ask"
        );
    }
    let target = match target.resolve(google).await {
        Ok(target) => target,
        Err(error) => return error.downcast().map(|error| refused(*error)),
    };
    let answer = match conversation::run(google, &target, &[question], &Default::default()).await {
        Ok(mut answers) => answers.remove(0),
        Err(error) => return Ok(refused(error)),
    };
    let cited = answer.sources.iter().filter(|it| it.cited).count();
    Ok(if answer.outcome != Outcome::Answered {
        let (outcome, reasons) = (answer.outcome, answer.reasons.join(", "));
        Grade::Warning.of(
            NAME,
            format!("It was {outcome:?}: {reasons}. Try another --question."),
        )
    } else if cited == 0 {
        let cause = causes::access_lists(google, &target).await;
        let cause = cause.unwrap_or("try a --question that its documents answer".into());
        Grade::Warning.of(
            NAME,
            format!("It answers this account, but cites nothing; {cause}."),
        )
    } else {
        Grade::Ok.of(
            NAME,
            format!("It answers this account. Sources cited: {cited}."),
        )
    })
}
