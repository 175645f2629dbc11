"""The look of the windows. Colours are Okabe and Ito's, and never the only sign of anything."""

from PySide6.QtGui import QColor, QFont, QPalette
from PySide6.QtWidgets import QApplication

INK = "#1b2430"
MUTED = "#566170"
FAINT = "#8a93a0"
EDGE = "#a9b2bd"
LINE = "#d3d9e0"
PAPER = "#ffffff"
GROUND = "#eff2f5"
BLUE = "#0067a5"
SKY = "#56b4e9"
PALE = "#dcedf8"
YELLOW = "#f0e442"
ORANGE = "#e69f00"
RED = "#b84300"

# An electrode's state: the word for it, its fill, and the colour of text on that fill.
STATES = {
    "": ("no data", GROUND, MUTED),
    "good": ("good", PALE, INK),
    "mains": ("mains", YELLOW, INK),
    "noisy": ("noisy", ORANGE, INK),
    "bridged": ("bridged", ORANGE, INK),
    "flat": ("flat", INK, PAPER),
    "railed": ("railed", RED, PAPER),
    "nan": ("NaN", RED, PAPER),
}

_SHEET = f"""
#card {{ background: {PAPER}; border: 1px solid {LINE}; border-radius: 6px; }}
#heading, #hint {{ font-weight: 600; }}
#muted {{ color: {MUTED}; }}
#figure {{ font-size: 26px; font-weight: 600; }}
#step {{ color: {MUTED}; padding: 5px 10px; }}
#step:enabled {{ color: {PAPER}; background: {INK}; border-radius: 5px; font-weight: 600; }}
#badge {{ background: {YELLOW}; border-radius: 5px; padding: 5px 10px; font-weight: 600; }}
#alarm {{ background: {RED}; color: {PAPER}; border-radius: 5px; padding: 7px; font-weight: 600; }}
#caution {{ background: #fdf0cf; border: 1px solid {ORANGE}; border-radius: 5px; padding: 5px; }}
QPushButton {{
    background: {PAPER}; border: 1px solid {EDGE}; border-radius: 5px; padding: 6px 12px;
}}
QPushButton:hover {{ background: {PALE}; }}
QPushButton#primary {{ background: {BLUE}; color: {PAPER}; font-weight: 600; padding: 6px 22px; }}
QPushButton#stop {{ color: {RED}; border-color: {RED}; font-weight: 600; }}
QPushButton#stop:focus,
QPushButton:focus, QPushButton#primary:focus {{ border: 2px solid {INK}; outline: none; }}
QPushButton:disabled, QPushButton#primary:disabled {{ background: {GROUND}; color: {FAINT}; }}
QTabWidget::pane {{ border: none; padding-top: 6px; }}
QTabBar::tab {{ padding: 5px 14px; color: {MUTED}; border-bottom: 2px solid {LINE}; }}
QTabBar::tab:selected {{ color: {INK}; border-bottom: 2px solid {BLUE}; }}
QTabBar::tab:focus {{ background: {PALE}; }}
QHeaderView::section {{ background: {PAPER}; color: {MUTED}; border: none; padding: 2px 4px; }}
QTableCornerButton::section {{ background: {PAPER}; border: none; }}
QProgressBar {{ background: {GROUND}; border: none; border-radius: 4px; text-align: center; }}
QProgressBar::chunk {{ background: #9fd3f2; border-radius: 4px; }}
QDialogButtonBox {{ dialogbuttonbox-buttons-have-icons: 0; }}
QStatusBar::item {{ border: none; }}
"""


def apply(application: QApplication) -> None:
    """Give the application one light look, whatever the desktop's theme."""
    application.setStyle("Fusion")
    palette = QPalette(QColor(GROUND), QColor(GROUND))
    role = QPalette.ColorRole
    for group in (QPalette.ColorGroup.Active, QPalette.ColorGroup.Inactive):
        for text in (role.WindowText, role.Text, role.ButtonText):
            palette.setColor(group, text, QColor(INK))
    palette.setColor(role.Highlight, QColor(BLUE))
    palette.setColor(role.PlaceholderText, QColor(MUTED))
    application.setPalette(palette)
    application.setStyleSheet(_SHEET)


def font(pixels: float, bold: bool = False) -> QFont:
    """Return the application's font at this height."""
    sized = QFont()
    sized.setPixelSize(max(1, round(pixels)))
    sized.setBold(bold)
    return sized
