import pytest

from tests.mail.support import fields, multipart

HEAD = "From: deals@shop.example\nSubject: Your prize\n"
ORIGINAL = f"Received: from out.shop.example\n{HEAD}X-Mailer: Bulk\n\nClaim your cash prize today"
SPAMASSASSIN = """Spam detection software, running on the system "mx",
has identified this incoming email as possible spam.  The original
message has been attached to this so you can view it or label
similar future email.  If you have any questions, see
postmaster@home.example for details.

Content preview:  Claim your cash
   prize [...]

Content analysis details:   (9.1 points, 5.0 required)

 pts rule name              description
---- ---------------------- --------------------------------------------------
 3.5 BAYES_99               BODY: Bayes spam probability is 99 to 100%
                            [score: 1.0000]
-0.0 SPF_PASS               SPF: sender matches SPF record
"""
MAILSCANNER = """Our MailScanner believes that the attachment to this message sent to you
is Unsolicited Commercial Email (spam)."""
LOCAL = "Received: from localhost by mx.home.example\n\twith SpamAssassin (version 4.0.0)\n"
OUTSIDE = "Received: from out.shop.example by mx.home.example\n"
MARKED = "message/rfc822; x-spam-type=original"


def wrapped(report=SPAMASSASSIN, head=LOCAL + HEAD, kind=MARKED, more=(), original=ORIGINAL):
    attached = f"Content-Type: {kind}\n\n{original}"
    return head + multipart(f"\n{report}", attached, *more, boundary=f"b{len(original)}")


@pytest.mark.parametrize(
    "tag",
    [
        *("*****SPAM*****", "[SPAM]", "{Spam?}", "***SPAM(5.2)***", "[Possible Spam 7.1]", "SPAM:"),
        *("[SPAM:####]", "(SPAM? 08.00)", "*** Spam ***", "[!! SPAM]", "[JUNK] [Bulk]", "{Virus?}"),
        *("[SUSPECTED SPAM]", "=?utf-8?q?=5BSPAM=5D?=", "--SPAM--", "[spam score 12.5/5.0]"),
    ],
)
def test_another_filters_tag_is_not_evidence(tag):
    assert fields(f"Subject: {tag} Your prize\n\n") == {"subject": "Your prize"}


def test_a_tag_is_dropped_from_a_reply():
    assert fields("Subject: Re: [SPAM] Your prize\n\n") == {"subject": "Re: Your prize"}


@pytest.mark.parametrize(
    "subject",
    [
        "[SPAM cheap watches]",
        "[Spambayes] news",
        "Spam for lunch",
        "[SPAM 0800123456]",
        "anti-spam",
    ],
)
def test_a_senders_words_are_no_tag(subject):
    assert fields(f"Subject: {subject}\n\n") == {"subject": subject}


@pytest.mark.parametrize(
    "mail",
    [
        wrapped(),
        wrapped(head=LOCAL + HEAD.replace("Your", "[SPAM] Your")),
        wrapped(kind="text/plain; x-spam-type=original"),
        wrapped(MAILSCANNER, HEAD, "message/rfc822"),
        wrapped(original=wrapped()),
    ],
    ids=["plain", "tagged", "as text", "MailScanner", "twice"],
)
def test_only_the_original_of_a_wrapped_mail_is_read(mail):
    assert fields(mail) == fields(ORIGINAL)


@pytest.mark.parametrize(
    "mail",
    [
        wrapped("cheap watches"),
        wrapped(f"{SPAMASSASSIN}\ncheap watches"),
        wrapped(SPAMASSASSIN.replace("for details", "for cheap watches")),
        wrapped(SPAMASSASSIN.replace("[...]", "cheap watches")),
        wrapped(SPAMASSASSIN.replace("SPF record", "cheap watches"), OUTSIDE + LOCAL + HEAD),
        wrapped(SPAMASSASSIN * 100 + "cheap watches"),
        wrapped(more=["\ncheap watches"]),
        wrapped(head=LOCAL + "Subject: cheap watches\n"),
        wrapped(head=OUTSIDE, kind="text/plain; x-spam-type=original", original="X: cheap watches"),
    ],
    ids=range(9),
)
def test_a_forged_wrapper_hides_nothing(mail):
    assert "cheap watches" in " ".join(fields(mail).values())


def test_a_forwarded_mail_is_no_wrapper():
    found = fields(wrapped("Please see the attached message", "Subject: Look\n", "message/rfc822"))
    assert found["subject"] == "Look"
    assert found["body"].startswith("Please see")
