from email.message import EmailMessage

from streamnb import parse_mail


def full_mail():
    mail = EmailMessage()
    mail["Subject"], mail["From"], mail["X-Spam-Flag"] = "免费 £5", "Café <a@shop.example>", "YES"
    mail["Received"] = "from out.shop.example by in.home.example; 1 Jan 2024 10:00 +0000"
    mail.set_content("innocent words that no reader sees")
    mail.add_alternative('<p>Wín <a href="http://x@Win.example:80/a">now</a>', "html", cte="base64")
    mail.add_attachment(b"\x00binary", "application", "zip", filename="prïze.zip")
    return mail.as_bytes()


def multipart(*parts, subtype="mixed", boundary="b"):
    body = "".join(f"--{boundary}\n{part}\n" for part in parts)
    return f"Content-Type: multipart/{subtype}; boundary={boundary}\n\n{body}--{boundary}--\n"


def page(markup):
    return f"Content-Type: text/html\n\n{markup}"


def fields(mail):
    return parse_mail(mail.encode())


def body(mail):
    return fields(mail).get("body", "")


def html(markup):
    return body(page(markup))
