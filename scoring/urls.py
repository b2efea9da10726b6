from django.urls import path

from scoring.views import (
    agreement,
    audit,
    audit_cell,
    cases,
    changes,
    corrected,
    mix,
    plan,
    report,
    responses,
    results,
    studies,
)

urlpatterns = [
    path("studies/<str:study>/setup/log/", studies.show_log, name="log"),
    path("studies/<str:study>/setup/keeping/", studies.freeze_or_delete, name="keeping"),
    path("studies/<str:study>/setup/keeping/archive/", studies.download_archive, name="archive"),
    path("studies/<str:study>/mappers/changes/", changes.show_changes, name="changes"),
    path("studies/<str:study>/responses/", responses.responses, name="responses"),
    path("studies/<str:study>/responses/<str:handle>/", responses.response, name="response"),
    path("studies/<str:study>/results/corrected/", corrected.show_corrected_scores, name="corrected"),
    path("studies/<str:study>/results/plan/", plan.show_plan, name="plan"),
    path("studies/<str:study>/results/cases/", cases.show_cases, name="cases"),
    path("studies/<str:study>/results/cases/case/", cases.show_case, name="case"),
    path("studies/<str:study>/results/mix/", mix.show_mix, name="mix"),
    path("studies/<str:study>/results/process/", results.show_measures, name="process"),
    path("studies/<str:study>/results/report/", report.report, name="report"),
    path("studies/<str:study>/results/audit/", audit.show_audit, name="audit"),
    path("studies/<str:study>/results/audit/responses/", audit_cell.show_audit_cell, name="audit-cell"),
    path("studies/<str:study>/", studies.show_overview, name="overview"),
    path("studies/<str:study>/export/", studies.export, name="export"),
    path("studies/<str:study>/results/", results.show_results, name="results"),
    path("studies/<str:study>/results/system/", results.show_system, name="system"),
    path("studies/<str:study>/results/agreement/", agreement.show_agreement, name="agreement"),
]
