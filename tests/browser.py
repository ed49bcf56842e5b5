"""Headless Chromium, driven as a user would, with a record of its errors and requests."""

import json
import os
import shutil
from urllib.parse import urlsplit

from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver.common.by import By

from harness import wait_until

FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)
TEXTS = "return [...document.querySelectorAll(arguments[0])].map((node) => node.innerText)"


def program(name):
    path = shutil.which(name)
    assert path, f"{name} is not on PATH; scripts/test installs it"
    return path


class Browser:
    def __init__(self, profile):
        options = webdriver.ChromeOptions()
        options.binary_location = program("chromium")
        for flag in (*FLAGS, f"--user-data-dir={profile}"):
            options.add_argument(flag)
        if os.geteuid() == 0:
            options.add_argument("--no-sandbox")
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        # Given a driver's path, Selenium downloads nothing.
        self.driver = webdriver.Chrome(options, webdriver.ChromeService(program("chromedriver")))
        self.script = self.driver.execute_script

    def close(self):
        self.driver.quit()

    def emulate(self, width=1280, height=800, scheme="light"):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        feature = {"name": "prefers-color-scheme", "value": scheme}
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": [feature]})

    def open(self, deltad, page=""):
        self.driver.get(f"{deltad.url}/#/{page}")

    def leave(self):
        """Forgets the token and the theme."""
        # The browser's own error page has no storage, though it shows the address that failed.
        if self.script("return location.protocol").startswith("http"):
            self.script("sessionStorage.clear(); localStorage.clear()")
        self.driver.get("about:blank")

    def texts(self, selector):
        return self.script(TEXTS, selector)

    def see(self, text, within="main"):
        """Waits until an element shows the text."""
        try:
            wait_until(lambda: any(text in shown for shown in self.texts(within)), repr(text))
        except TimeoutError as error:
            raise AssertionError(f"{error} in {within}; the page: {self.texts('body')}") from None

    def find(self, selector):
        return wait_until(lambda: self.driver.find_elements(By.CSS_SELECTOR, selector), selector)[0]

    def click(self, text, within="body"):
        """Clicks the first link or button with that text, once there is one."""
        selector = f"{within} :is(a, button, summary, label)"
        search = "return [...document.querySelectorAll(arguments[0])]"
        search += ".find((node) => node.innerText === arguments[1])"

        def clicked():
            try:
                element = self.script(search, selector, text)
                return element and (element.click() or True)
            except StaleElementReferenceException:
                return False

        wait_until(clicked, f"{text!r} to click")

    def fill(self, name, text):
        field = self.find(f"input[name={name}]")
        field.clear()
        field.send_keys(text)

    def press(self, *keys):
        webdriver.ActionChains(self.driver, duration=0).send_keys(*keys).perform()

    def errors(self):
        """The console's warnings and errors since the last call."""
        entries = self.driver.get_log("browser")
        return [entry["message"] for entry in entries if entry["level"] in ("WARNING", "SEVERE")]

    def hosts(self):
        """Where pages have sent requests since the last call."""
        events = [json.loads(e["message"])["message"] for e in self.driver.get_log("performance")]
        sent = [event for event in events if event["method"] == "Network.requestWillBeSent"]
        urls = [urlsplit(event["params"]["request"]["url"]) for event in sent]
        return {url.netloc for url in urls if url.scheme in ("http", "https")}
