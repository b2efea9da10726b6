from django.urls import path

from mapping.views.endpoints import manage_endpoints
from mapping.views.start import pick_examples, start_local, start_mapper, start_repeats
from mapping.views.watch import send_failures, show_mappers, show_progress, watch_generation

urlpatterns = [
    path("endpoints/", manage_endpoints, name="endpoints"),
    path("studies/<str:study>/mappers/", show_mappers, name="mappers"),
    path("studies/<str:study>/mappers/new/", start_mapper, name="new-mapper"),
    path("studies/<str:study>/mappers/new/repeats/", start_repeats, name="new-repeats"),
    path("studies/<str:study>/mappers/new/<str:kind>/", start_local, name="new-local-mapper"),
    path("studies/<str:study>/mappers/mistakes/", pick_examples, name="mistakes"),
    path("studies/<str:study>/mappers/failures/", send_failures, name="send-failures"),
    path("studies/<str:study>/mappers/progress/", show_progress, name="mapper-progress"),
    path("studies/<str:study>/mappers/generation/", watch_generation, name="generation"),
]
