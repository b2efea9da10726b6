"""Every route. The apps list their own pages; the API's routes are all here."""

from django.urls import include, path
from django.views.decorators.csrf import csrf_exempt

from annotation.api import coding, disputes, imports, members, pairing, reference, rounds, studies, tokens
from annotation.api.operations import route
from mapping.api import mappers
from scoring.api import changes, downloads, plan, responses, results
from scoring.api.studies import read_study

STUDY = "studies/<str:study>/"

_API = [
    path("", reference.show_reference, name="api-reference"),
    path("schema/", csrf_exempt(reference.serve_schema), name="api-schema"),
    route("studies/", "studies", get=studies.list_studies, post=studies.add_study),
    route(STUDY, "study", get=read_study),
    route(STUDY + "codebook/", "codebook", get=studies.read_codebook, post=studies.add_codebook_version),
    route(STUDY + "members/", "members", get=members.list_members, post=members.invite_member),
    route(STUDY + "members/<int:id>/", "member", delete=members.retire_member),
    route(STUDY + "imports/", "imports", get=imports.list_imports, post=imports.import_files),
    route(STUDY + "imports/<int:id>/", "import", delete=imports.undo_import),
    route(STUDY + "uploads/<int:id>/", "upload", get=imports.read_upload),
    route(STUDY + "pairs/", "pairs", post=pairing.make_pairs),
    route(STUDY + "responses/", "responses", get=responses.list_responses),
    route(STUDY + "responses/<str:handle>/", "response", get=responses.read_response),
    route(STUDY + "ratings/", "ratings", get=responses.list_ratings),
    route(STUDY + "rounds/", "rounds", get=rounds.list_rounds, post=rounds.draw_round),
    route(STUDY + "rounds/<str:name>/", "round", get=rounds.read_round),
    route(STUDY + "rounds/<str:name>/top-up/", "top-up", post=rounds.top_up_round),
    path(STUDY + "next/", coding.NextView.as_view(), name="api-next"),
    path("assignments/<str:key>/", coding.AssignmentView.as_view(), name="api-assignment"),
    path("assignments/<str:key>/skip/", coding.SkipView.as_view(), name="api-skip"),
    route(STUDY + "disputes/", "disputes", get=disputes.list_disputes),
    route(STUDY + "disputes/<str:handle>/", "dispute", get=disputes.read_dispute),
    route(STUDY + "disputes/<str:handle>/decision/", "decision", put=disputes.decide_dispute),
    route("endpoints/", "endpoints", get=mappers.list_endpoints),
    route(STUDY + "mappers/", "mappers", get=mappers.list_mappers),
    route(STUDY + "mappers/mistakes/", "mistakes", get=mappers.list_mapper_mistakes),
    route(STUDY + "mappers/changes/", "changes", get=changes.compare_mappers),
    route(STUDY + "runs/", "runs", get=mappers.list_runs, post=mappers.start_run),
    route(STUDY + "runs/<int:id>/", "run", get=mappers.read_run),
    route(STUDY + "runs/<int:id>/pause/", "pause", post=mappers.pause_run),
    route(STUDY + "runs/<int:id>/resume/", "resume", post=mappers.resume_run),
    route(STUDY + "results/agreement/", "agreement", get=results.measure_agreement),
    route(STUDY + "results/score/", "score", get=results.score_systems),
    route(STUDY + "results/corrected/", "corrected", get=results.score_corrected),
    route(STUDY + "results/audit/", "audit", get=results.audit),
    route(STUDY + "plan/", "plan", get=plan.plan_coding, post=plan.draw_plan),
    route(STUDY + "export/", "export", get=downloads.download_export),
    route(STUDY + "report/", "report", get=downloads.download_report),
    route(STUDY + "archive/", "archive", get=downloads.download_archive),
    route("tokens/", "tokens", get=tokens.list_tokens, post=tokens.add_token),
    route("tokens/<int:id>/", "token", delete=tokens.revoke_token),
]
urlpatterns = [
    path("api/v1/", include(_API)),
    path("", include("annotation.urls")),
    path("", include("mapping.urls")),
    path("", include("scoring.urls")),
]
handler400 = "annotation.views.errors.bad_request"
handler403 = "annotation.views.errors.forbidden"
handler404 = "annotation.views.errors.not_found"
handler500 = "annotation.views.errors.server_error"
