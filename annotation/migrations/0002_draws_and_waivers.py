import django.db.models.deletion
from django.apps.registry import Apps
from django.db import migrations, models

import annotation.models.data


def carry_waivers(apps: Apps, editor: object) -> None:
    """In format 1, a coder's waiver covered every practice round."""
    member, round, waiver = (apps.get_model("annotation", name) for name in ("Member", "Round", "Waiver"))
    for study, coder in member.objects.filter(practice_waived=True).values_list("study", "rater"):
        for pk in round.objects.filter(study=study, purpose="practice").values_list("id", flat=True):
            waiver.objects.create(round_id=pk, coder_id=coder)


class Migration(migrations.Migration):
    dependencies = [
        ("annotation", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="assignment",
            name="drawing",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="assignment",
            name="shown",
            field=models.PositiveIntegerField(
                help_text="the number of the codebook version that the coder got", null=True
            ),
        ),
        migrations.AddField(
            model_name="codebookversion",
            name="keeps_labels",
            field=models.BooleanField(default=False, help_text="it only added labels, and earlier work still counts"),
        ),
        migrations.AddField(
            model_name="member",
            name="pending",
            field=models.BooleanField(default=False, help_text="has no access until they open this study's own link"),
        ),
        migrations.AddField(
            model_name="pick",
            name="drawing",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="release",
            name="shown",
            field=models.PositiveIntegerField(help_text="as the slot had it", null=True),
        ),
        migrations.AddField(
            model_name="round",
            name="drawing",
            field=models.BigIntegerField(null=True),
        ),
        migrations.CreateModel(
            name="Drawing",
            fields=[
                (
                    "id",
                    models.BigIntegerField(
                        default=annotation.models.data.new_handle,
                        help_text="random, so that none is used twice",
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                (
                    "study",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="annotation.study"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Waiver",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "coder",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="waivers", to="annotation.rater"
                    ),
                ),
                (
                    "round",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="waivers",
                        to="annotation.round",
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("round", "coder"), name="one_waiver_a_round")],
            },
        ),
        migrations.RunPython(carry_waivers),
        migrations.RemoveField(
            model_name="member",
            name="practice_waived",
        ),
    ]
