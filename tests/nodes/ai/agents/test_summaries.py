import pytest

from support import node
from support.agents import with_model
from support.models import ai_node

PROMPTS = {
    "prompt": "All {text}",
    "combineMapPrompt": "Part {text}",
    "refineQuestionPrompt": "First {text}",
    "refinePrompt": "After {existing_answer} {text}",
}
LONG = [{"first": "a" * 7000, "second": "b" * 7000}]


def summarising(method, version=2, before=(), attached=None, **parameters):
    values = PROMPTS | {"summarizationMethod": method}
    parameters = {"chunkSize": 8000, **parameters}
    parameters["options"] = {"summarizationMethodAndPrompts": {"values": values}}
    root = ai_node("Sum", "chainSummarization", version, parameters)
    return with_model(root, before, **attached or {})


def squeezed(body):
    """The prompt, with each run of one letter as that letter."""
    words = body["messages"][0]["content"].split()
    return f"({' '.join(word if len(word) < 100 else word[0] for word in words)})"


@pytest.mark.parametrize(
    ("method", "items", "summary"),
    [
        ("stuff", LONG, {"text": "(All a b)"}),
        ("map_reduce", LONG, {"text": "(All (Part a) (Part b))"}),
        ("map_reduce", [{"short": "{text}"}], {"text": "(All {text})"}),
        ("refine", LONG, {"output_text": "(After (First a) b)"}),
    ],
)
def test_each_method_puts_its_prompts_together(rig, method, items, summary):
    assert rig.run(summarising(method), squeezed, items).json() == [{"response": summary}]


def test_in_batches_the_summary_is_the_output(rig):
    done = rig.run(summarising("stuff", 2.1), squeezed, [{"q": "a"}, {"q": "b"}])
    assert done.json() == [{"output": {"text": f"(All {each})"}} for each in "ab"]


def test_a_file_is_cut_by_the_attached_splitter(rig):
    given = {"operation": "toText", "sourceProperty": "q", "binaryPropertyName": "any"}
    splitter = ai_node("Cut", "textSplitterRecursiveCharacterTextSplitter", 1, {"chunkSize": 4})
    document = summarising(
        "refine",
        before=[node("File", "convertToFile", 1.1, given)],
        attached={"splitter": splitter},
        operationMode="nodeInputBinary",
        chunkingMode="advanced",
    )
    (made,) = rig.run(document, squeezed, [{"q": "one two"}]).json()
    assert made == {"response": {"output_text": "(After (First one) two)"}}


def test_a_loader_chooses_the_text(rig):
    given = {"jsonMode": "expressionData", "jsonData": "={{ $json.q }}"}
    attached = {"document": ai_node("Load", "documentDefaultDataLoader", 1.1, given)}
    document = summarising("stuff", attached=attached, operationMode="documentLoader")
    done = rig.run(document, squeezed, [{"q": "this", "r": "not that"}])
    assert done.json() == [{"response": {"text": "(All this)"}}]
