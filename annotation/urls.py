from django.contrib.auth.views import LogoutView
from django.urls import path

from annotation.views import (
    accounts,
    adjudication,
    desk,
    imports,
    pairing,
    people,
    proposal,
    rounds,
    setup,
    studies,
    workbooks,
)

urlpatterns = [
    path("", studies.home, name="home"),
    path("start/", studies.start, name="start"),
    path("healthz", studies.health, name="health"),
    path("sign-in/", accounts.sign_in, name="sign-in"),
    path("sign-out/", LogoutView.as_view(), name="sign-out"),
    path("join/<str:secret>/", accounts.join, name="join"),
    path("account/", accounts.account, name="account"),
    path("users/", people.users, name="users"),
    path("new-study/", studies.new_study, name="new-study"),
    path("new-study/<int:upload>/", proposal.proposal, name="proposal"),
    path("studies/<str:study>/people/", people.people, name="people"),
    path("studies/<str:study>/people/workbooks/", workbooks.workbooks, name="workbooks"),
    path("studies/<str:study>/rounds/", rounds.rounds, name="rounds"),
    path("studies/<str:study>/rounds/<str:name>/", rounds.round_page, name="round"),
    path("studies/<str:study>/rounds/<str:name>/answers/", rounds.practice_answers, name="practice-answers"),
    path("studies/<str:study>/setup/codebook/", setup.codebook, name="codebook"),
    path("studies/<str:study>/setup/codebook/edit/", setup.edit_codebook, name="edit-codebook"),
    path("studies/<str:study>/setup/masking/", setup.masks, name="masks"),
    path("studies/<str:study>/setup/masking/found/", setup.masked, name="masked"),
    path("studies/<str:study>/import/", imports.imports, name="import"),
    path("studies/<str:study>/import/pairs/", pairing.pair, name="pair"),
    path("studies/<str:study>/import/<int:upload>/", imports.preview, name="upload"),
    path("studies/<str:study>/code/", desk.desk, name="desk"),
    path("studies/<str:study>/adjudicate/", adjudication.queue, name="queue"),
    path("studies/<str:study>/adjudicate/<str:handle>/", adjudication.room, name="room"),
]
