<?xml version="1.0" encoding="UTF-8"?>
<gresources>
  <gresource prefix="/org/weft/Weft">
    <file>style.css</file>
    <file alias="gtk/help-overlay.ui">help-overlay.ui</file>
    <file>weft-graph-pane.ui</file>
    <file>weft-inspector.ui</file>
    <file>weft-node-list.ui</file>
    <file>weft-operator-table.ui</file>
    <file>weft-plan-bar.ui</file>
    <file>weft-run-dialog.ui</file>
    <file>weft-run-pane.ui</file>
    <file>weft-tensor-view.ui</file>
    <file>weft-values-pane.ui</file>
    <file>weft-welcome.ui</file>
    <file>weft-window.ui</file>
    <file>weft-workspace.ui</file>
  </gresource>
  <gresource prefix="/org/weft/Weft/icons/scalable/actions">
    <file alias="weft-panel-symbolic.svg">icons/weft-panel-symbolic.svg</file>
    <file alias="weft-step-symbolic.svg">icons/weft-step-symbolic.svg</file>
  </gresource>
  <gresource prefix="/org/weft/Weft/icons/scalable/apps">
    <file>org.weft.Weft.svg</file>
  </gresource>
</gresources>
