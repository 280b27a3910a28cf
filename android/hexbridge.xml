<manifest version="1.0" type="device">
    <hal format="aidl">
        <name>android.hardware.neuralnetworks</name>
        <fqname>IDevice/hexagon</fqname>
    </hal>
</manifest>
