import base64
import html
import json
from urllib.parse import quote, quote_plus

import pytest

from stepfold.nodes.ai.messages import Message
from stepfold.nodes.sdk.items import File, Item
from stepfold.nodes.secrets import MASK, Secrets

SECRET = 'p@ss/w"rd ü+<7>?~😀\\end'


def knowing(*secrets):
    known = Secrets()
    for secret in secrets:
        known.add(secret)
    return known


@pytest.mark.parametrize(
    "spell",
    [
        str,
        quote,
        quote_plus,
        html.escape,
        lambda text: quote(text, safe="").lower(),
        lambda text: quote(quote(text, safe="")),
        lambda text: json.dumps(text)[1:-1],
        lambda text: json.dumps(text, ensure_ascii=False)[1:-1].replace("/", "\\/"),
        lambda text: json.dumps(json.dumps(text)[1:-1])[1:-1],
    ],
)
def test_a_secret_is_masked_however_it_is_escaped(spell):
    assert knowing(SECRET).mask(f"before {spell(SECRET)} after") == f"before {MASK} after"


@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode])
@pytest.mark.parametrize("before", ["", "a", "ab", "user:"])
@pytest.mark.parametrize("after", ["", "x", "xy"])
def test_a_secret_is_masked_in_base64_at_any_alignment(encode, before, after):
    encoded = encode(f"{before}{SECRET}{after}".encode()).decode()
    for text in (encoded, quote(encoded, safe="")):
        left = knowing(SECRET).mask(text)
        assert MASK in left
        assert len(left.replace(MASK, "").replace("%3D", "")) <= 12


def test_keys_nested_values_and_bytes_are_masked():
    secrets = knowing("hunter2hunter2")
    assert secrets.mask({"hunter2hunter2": [1, None, "a hunter2hunter2"]}) == {
        MASK: [1, None, f"a {MASK}"]
    }
    assert secrets.mask_bytes(b"\xff\0hunter2hunter2\xfe") == b"\xff\0********\xfe"


def test_a_secret_that_holds_another_is_masked_whole():
    assert knowing("12345678", "12345678-and-more").mask("12345678-and-more") == MASK


def test_a_short_secret_is_masked_as_a_whole_word():
    said = ["ab1", "key=ab1&x", "key%3Dab1", "YWIx", "crab1", "ab12", "Ab1"]
    assert knowing("ab1").mask(said) == [MASK, f"key={MASK}&x", f"key%3D{MASK}", MASK, *said[4:]]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "latin-1"])
def test_a_secret_is_found_in_other_encodings(encoding):
    assert knowing("pässwort").found_in("is pässwort.".encode(encoding))


def test_a_short_value_is_a_secret_only_where_it_is_named_like_one():
    secrets = Secrets()
    secrets.add_credential({"port": 5432, "ssl": "disable", "secure": False, "password": "pw"})
    secrets.add_credential({"name": "appid", "value": "k1"})
    assert set(secrets.known) == {"pw", "k1"}


def test_common_headers_are_no_secrets():
    sent = {"Accept": "application/json", "anthropic-version": "2023-06-01", "X-Shop": "s1"}
    secrets = Secrets()
    secrets.add_credential(
        {"headers": {"values": [{"name": k, "value": v} for k, v in sent.items()]}}
    )
    assert set(secrets.known) == {"s1"}


def test_a_struct_keeps_its_own_numbers_choices_and_digests():
    secrets, file = knowing("7", "user", "json"), File("a-7-b", 7, file_name="7.json")
    assert secrets.mask([Item({"json": 7}, 7, {"f": file}), Message("user", "user")]) == [
        Item({MASK: MASK}, 7, {"f": File("a-7-b", 7, file_name=f"{MASK}.{MASK}")}),
        Message("user", MASK),
    ]


def test_only_a_credentials_secret_fields_are_masked():
    public = {
        "user": "alice@example.com",
        "name": "X-Service-Key",
        "accessTokenUrl": "https://example.com/token",
        "grantType": "clientCredentials",
        "scope": "contacts.read",
        "allowedDomains": "example.com",
        "server": "https://git.example.com",
        "hostname": "mail.example.com",
        "s3Endpoint": "https://files.example.com",
        "delegatedEmail": "bob@example.com",
        "db": "examplecorp",
        "spaceId": "cfexampleapi",
    }
    custom = {"headers": {"Content-Type": "application/json", "X-Key": "secret-in-json"}}
    secrets = Secrets()
    secrets.add_credential(
        public
        | {
            "value": "Bearer secret-after-scheme",
            "json": json.dumps(custom),
            "oauthTokenData": {"access_token": "secret-token"},
            "webhookUrl": "https://example.com/secret-hook",
            "fieldOfAnUnknownType": "secret-unknown",
        }
    )
    hidden = ["secret-after-scheme", "secret-in-json", "secret-token", "secret-unknown"]
    assert secrets.mask([*hidden, "https://example.com/secret-hook"]) == [MASK] * 5
    assert secrets.mask([public, "application/json"]) == [public, "application/json"]


def test_the_names_and_ids_that_come_with_a_token_are_not_masked():
    account = {"workspace_id": "W-12345678", "team": {"name": "Example Ltd"}}
    tokens = {"id_token": "secret-id", "authed_user": {"accessToken": "secret-nested"}}
    secrets = Secrets()
    secrets.add_credential({"oauthTokenData": account | tokens})
    assert secrets.mask([account, "secret-id", "secret-nested"]) == [account, MASK, MASK]


def test_masked_json_is_still_json():
    document = {"pin": 12345678, "at": [-912345678.5, 7], "text": 'a "12345678" 1*2'}
    masked = knowing("12345678").mask(document)
    assert masked == {"pin": MASK, "at": [f"-9{MASK}.5", 7], "text": f'a "{MASK}" 1*2'}
