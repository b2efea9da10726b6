import json

from mapping.client.replies import read_completion


def test_a_reply_cut_off_names_its_remedy():
    reply = {"choices": [{"finish_reason": "length", "message": {"content": "{"}}]}
    assert "Raise max_completion_tokens or max_tokens" in read_completion(json.dumps(reply)).failure
