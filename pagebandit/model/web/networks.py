"""Affiliate networks whose macros we know, so that their postback URL needs no editing."""

from msgspec import Struct

from pagebandit.model.refusal import Refusal


class AffiliateNetwork(Struct, frozen=True):
    title: str
    carry: str  # the parameter of its links that takes the visit id
    macros: dict[str, str]  # what it replaces by each field of an event


PLACEHOLDERS = {
    "visit": "{subid}",
    "value": "{payout}",
    "id": "{transaction_id}",
    "status": "{status}",
}
# In TUNE and Everflow `{transaction_id}` names the click, which may bring several sales. The time
# and the amount tell those apart, and are the same when a postback is sent again.
NETWORKS = {
    "tune": AffiliateNetwork(
        "TUNE",
        "aff_sub",
        {
            "visit": "{aff_sub}",
            "value": "{payout}",
            "currency": "{currency}",
            "id": "{transaction_id}_{datetime}_{payout}",
        },
    ),
    "everflow": AffiliateNetwork(
        "Everflow",
        "sub1",
        {
            "visit": "{sub1}",
            "value": "{payout_amount}",
            "id": "{transaction_id}_{datetime}_{payout_amount}",
        },
    ),
    "impact": AffiliateNetwork(
        "Impact",
        "subId1",
        {
            "visit": "{SubId1}",
            "value": "{Payout}",
            "currency": "{Currency}",
            "id": "{ActionId}",
            "status": "{Status}",
        },
    ),
    "awin": AffiliateNetwork(
        "Awin",
        "clickref",
        {
            "visit": "!!!clickRef!!!",
            "value": "!!!commission!!!",
            "currency": "!!!transactionCurrency!!!",
            "id": "!!!transactionId!!!",
        },
    ),
    "clickbank": AffiliateNetwork(
        "ClickBank",
        "tid",
        {
            "visit": "{tid}",
            "value": "{affiliate_earnings}",
            "currency": "USD",  # it pays commissions in dollars, whatever the buyer paid in
            "id": "{receipt_id}",
        },
    ),
}


def network_of(network: str | None, key_name: str) -> str | None:
    """The preset that was asked for, or else the one that a postback key is named after."""
    if network is None:
        return key_name.lower() if key_name.lower() in NETWORKS else None
    if network.lower() not in NETWORKS:
        raise Refusal(f"must be one of {', '.join(NETWORKS)}; leave it out for another", "network")
    return network.lower()


def instructions(network: str | None) -> str:
    """What to do with the postback URL."""
    if network is None:
        return (
            "Give the network this URL, with its own macro in place of each {...}. The one for "
            "`id` must name the sale, and not the click."
        )
    title, carry = NETWORKS[network].title, NETWORKS[network].carry
    return f"Give {title} this URL as it is, and carry the visit id in its links as `{carry}`."
