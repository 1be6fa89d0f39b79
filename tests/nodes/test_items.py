import msgspec
import pytest

from stepfold.nodes.sdk.items import Item, decode_items, encode_items


@pytest.mark.parametrize("json", [{"a": [1]}, [1], "text", 1.5, None])
def test_any_json_is_read_back(json):
    assert decode_items(encode_items([Item(json, 0)])) == [Item(json, 0)]


@pytest.mark.parametrize("fields", [{"paired": "0"}, {"binary": {"data": {}}}, {"error": {}}])
def test_an_item_that_could_not_be_read_back_is_not_stored(fields):
    with pytest.raises(msgspec.ValidationError):
        encode_items([Item({}, **fields)])
