"""What a user is told of a wrong setting."""

import pytest
from pydantic import BaseModel, Field, SecretStr

import comity


class Account(BaseModel):
    key: SecretStr | None = Field(None, min_length=20)


class Calling(comity.Model):
    key: SecretStr = Field(SecretStr("x" * 20), min_length=20)
    account: Account = Account()


@pytest.mark.parametrize("setting", ["key", "account.key"])
def test_a_refused_secret_is_not_printed_back(setting):
    with pytest.raises(comity.BadInput, match=setting) as refusal:
        comity.run(Calling, {setting: "hunter2"}, placement="local")
    assert "hunter2" not in str(refusal.value)
