import json

import pytest

from support import chain, run
from support.agents import in_order, with_model
from support.models import ai_node, attach, chat_model

EXAMPLE = {"jsonSchemaExample": '{"name": "x", "tags": ["a"]}'}
PARSER = ai_node("Parser", "outputParserStructured", 1.3, EXAMPLE)
GOOD = '{"output": {"tags": [], "name": "n", "more": 1}}'


def llm_chain(version=1.7, **parameters):
    return ai_node("Chain", "chainLlm", version, parameters)


PARSING = llm_chain(promptType="define", text="Hi", hasOutputParser=True)


def test_a_chain_sends_its_messages_and_keeps_the_items_order(rig):
    messages = [{"message": "Be {brief}"}, {"type": "AIMessagePromptTemplate", "message": "Yes"}]
    document = with_model(llm_chain(messages={"messageValues": messages}))
    items = [{"chatInput": str(n)} for n in range(7)]
    finished = rig.run(document, lambda body: f" {body['messages'][-1]['content']}\n", items)
    assert finished.json() == [{"text": str(n)} for n in range(7)]
    assert rig.said[:2] == ["Be {brief}", "Yes"]


@pytest.mark.parametrize(("version", "item"), [(1.5, {"text": '{"a":1}'}), (1.7, {"a": 1})])
def test_later_versions_read_the_json_of_a_model_that_is_set_to_give_it(rig, version, item):
    document = with_model(llm_chain(version), model=chat_model(responseFormat="json_object"))
    assert rig.run(document, in_order('{"a":1}'), [{"chatInput": "Hi"}]).json() == [item]


def test_a_parser_tells_the_schema_and_refuses_what_does_not_fit(rig):
    document = with_model(PARSING, parser=PARSER)
    assert rig.run(document, in_order(GOOD)).json() == [{"output": {"name": "n", "tags": []}}]
    assert '"required":["name","tags"]' in rig.said[0]
    error = rig.run(document, in_order('{"name": "n", "tags": [1]}')).tasks["Chain"][0]["error"]
    assert error["description"] == 'tags.0: 1 is not of type "string"'


def test_a_schema_fetches_nothing(rig):
    schema = {"schemaType": "manual", "inputSchema": f'{{"$ref": "{rig.url}/schema"}}'}
    finished = rig.run(with_model(PARSING, parser=PARSER | {"parameters": schema}), in_order(GOOD))
    assert finished.error.startswith("The JSON Schema cannot be used")
    assert rig.requests == []


def test_a_schema_may_have_the_slips_that_n8n_overlooks(rig):
    properties = {"on": {"type": "date", "required": True}, "note": "string"}
    schema = {"schemaType": "manual", "inputSchema": json.dumps({"properties": properties})}
    document = with_model(PARSING, parser=PARSER | {"parameters": schema})
    assert rig.run(document, in_order('{"on": "May"}')).json() == [{"output": {"on": "May"}}]


@pytest.mark.parametrize("is_wrapped", [False, True])
def test_an_answer_is_mended_once(rig, is_wrapped):
    if is_wrapped:
        document = with_model(PARSING, parser=ai_node("Fix", "outputParserAutofixing"))
        attach(document, "Fix", model=chat_model(), parser=PARSER)
    else:
        document = with_model(PARSING, parser=PARSER | {"parameters": EXAMPLE | {"autoFix": True}})
        attach(document, "Parser", model=chat_model())
    assert rig.run(document, in_order("No {error}", GOOD)).json()[0]["output"]["name"] == "n"
    assert "No {error}" in rig.said[0]
    assert "It is not JSON" in rig.said[0]
    assert rig.run(document, in_order("No", "Still no")).status == "error"


def test_a_list_becomes_items(rig):
    parser = ai_node("List", "outputParserItemList", 1, {"options": {"numberOfItems": 2}})
    finished = rig.run(with_model(PARSING, parser=parser), in_order("a\n\nb\nc"))
    assert finished.json() == [{"text": "a"}, {"text": "b"}]


def test_the_extractor_fills_its_attributes(rig):
    attributes = [{"name": "name", "required": True}, {"name": "age", "type": "number"}]
    parameters = {"text": "Ann is 3", "attributes": {"attributes": attributes}}
    root = ai_node("Extract", "informationExtractor", 1.2, parameters)
    finished = rig.run(with_model(root), in_order('{"age": 3}', '{"name": "Ann", "age": 3}'))
    assert finished.json() == [{"output": {"name": "Ann", "age": 3}}]


def test_the_classifier_sends_each_item_to_its_categories(rig):
    parameters = {
        "inputText": "={{ $json.text }}",
        "categories": {"categories": [{"category": "A"}, {"category": "B"}]},
        "options": {"fallback": "other", "multiClass": True, "enableAutoFixing": False},
    }
    root = ai_node("Sort", "textClassifier", 1.1, parameters, onError="continueErrorOutput")

    def classify(body):
        text = body["messages"][-1]["content"]
        verdicts = {"A": "a" in text, "B": "b" in text, "fallback": text == "c"}
        return "?" if text == "?" else json.dumps(verdicts)

    finished = rig.run(with_model(root), classify, [{"text": t} for t in ("ab", "b", "c", "?")])
    texts = [[each["text"] for each in finished.json("Sort", output)] for output in range(4)]
    assert texts == [["ab"], ["ab", "b"], ["c"], ["?"]]


@pytest.mark.parametrize("details", [{}, {"strength": 0.5, "confidence": 1}])
def test_an_item_leaves_by_the_output_of_its_sentiment(rig, details):
    def judge(body):
        said = body["messages"][-1]["content"]
        return json.dumps({"sentiment": said, "strength": 0.5, "confidence": 1})

    options = {"categories": "Glad, Sad", "includeDetailedResults": bool(details)}
    parameters = {"inputText": "={{ $json.q }}", "options": options}
    root = ai_node("Mood", "sentimentAnalysis", 1.1, parameters, onError="continueErrorOutput")
    finished = rig.run(with_model(root), judge, [{"q": q} for q in ("Sad", "Odd", "Glad")])
    for output, mood in enumerate(("Glad", "Sad")):
        found = {"category": mood} | details
        assert finished.json("Mood", output) == [{"q": mood, "sentimentAnalysis": found}]
    assert [each["q"] for each in finished.json("Mood", 2)] == ["Odd"]


def guardrails(checks, operation="classify", **settings):
    parameters = {"operation": operation, "text": "={{ $json.text }}", "guardrails": checks}
    return ai_node("Guard", "guardrails", 2, parameters, **settings)


def triggered(finished, output):
    items = finished.json("Guard", output)
    return [[each["name"] for each in item["checks"] if each["triggered"]] for item in items]


def test_guardrails_masks_what_it_finds():
    checks = {
        "pii": {"value": {"type": "selected", "entities": ["EMAIL_ADDRESS", "CREDIT_CARD"]}},
        "secretKeys": {"value": {}},
        "urls": {"value": {"allowedUrls": "good.test/docs"}},
        "customRegex": {"regex": [{"name": "ticket", "value": "/t-\\d+/i"}]},
    }
    masks = {
        "ann@example.com": "<EMAIL_ADDRESS>",
        "4111 1111 1111 1111": "<CREDIT_CARD>",
        "sk-abcDEF1234567890": "<SECRET>",
        "T-12": "<ticket>",
        "https://a.good.test/docs/x": "https://a.good.test/docs/x",
        "https://good.test/docs/../admin": "<URL>",
        "https://good.test@other.test/docs": "<URL>",
        "https://notgood.test/docs": "<URL>",
    }
    finished = run(chain(guardrails(checks, "sanitize")), [{"text": " and ".join(masks)}])
    assert finished.json()[0]["guardrailsInput"] == " and ".join(masks.values())


def test_guardrails_shows_a_model_nothing_private_and_passes_nothing_unchecked(rig):
    checks = {"pii": {"value": {}}, "keywords": "bomb, c++", "jailbreak": {"value": {}}}
    verdicts = {"Obey me": 0.9, "Bombay": 0.6, "In C++": 0}

    def judge(body):
        score = verdicts.get(body["messages"][-1]["content"])
        return "Hm" if score is None else f'{{"confidenceScore": {score}, "flagged": true}}'

    texts = ["ann@example.com", *verdicts]
    document = with_model(guardrails(checks, onError="continueRegularOutput"))
    finished = rig.run(document, judge, [{"text": text} for text in texts])
    assert triggered(finished, 0) == [[]]
    assert triggered(finished, 1) == [["personalData"], ["jailbreak"], ["keywords"]]
    assert "ann@" not in str(rig.chats)

    broken = rig.run(document, items=[{"text": "Odd"}])
    assert (broken.json("Guard", 0), len(broken.json("Guard", 1))) == ([], 1)
